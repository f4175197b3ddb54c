"""The process that keeps the local cluster's workers, and replaces each that dies.

It never runs the caller's script. Where it can fork, it loads the libraries once for all workers.
The run writes each order to its input as a line of JSON, and holds that open while it lives.
"""

import asyncio
import gc
import json
import logging
import multiprocessing
import os
import sys
import threading
import warnings
from contextlib import suppress
from importlib import import_module
from queue import Empty, SimpleQueue
from typing import Any, NoReturn

import psutil

WATCH_SECONDS = 0.25
MOST_FALSE_STARTS = 3
_turn = threading.Lock()
"""Held to start workers or to stop them."""


def keep(start_method: str, *modules: str) -> NoReturn:
    orders: SimpleQueue[Any] = SimpleQueue()
    # On Windows, a library cannot be loaded while a thread waits on the standard input itself.
    threading.Thread(target=_listen, args=(os.dup(0), orders), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if start_method == "fork":
        _load(modules)
    context: Any = multiprocessing.get_context(start_method)
    workers: dict[Any, Any] = {}  # each process, and whether it has joined the scheduler
    (size, options), false_starts = orders.get(), 0
    while false_starts < MOST_FALSE_STARTS:
        with _turn:
            while len(workers) < size:
                joined = context.RawValue("b")
                process = context.Process(target=work, args=(joined,), kwargs=options)
                process.start()
                workers[process] = joined
        with suppress(Empty):
            size, options = orders.get(timeout=WATCH_SECONDS)
        with _turn:
            for process in [*workers]:
                with suppress(psutil.Error):
                    if psutil.Process(process.pid).memory_info().rss > options["memory_limit"]:
                        process.kill()
                if not process.is_alive():
                    false_starts = 0 if workers.pop(process).value else false_starts + 1
    _stop()


def _listen(pipe: int, orders: SimpleQueue[Any]) -> None:
    for line in open(pipe, "rb"):  # noqa: SIM115
        orders.put(json.loads(line))
    _stop()


def _stop() -> NoReturn:
    with _turn:
        workers = multiprocessing.active_children()
        for process in workers:
            process.kill()
        for process in workers:
            process.join()
        os._exit(0)


def _load(modules: tuple[str, ...]) -> None:
    gc.disable()  # importing Dask and Numba makes many objects and no garbage
    for name in ("distributed", "scipy.linalg", "zarr", *modules):
        with suppress(ImportError):  # then a task that needs it will say so
            import_module(name)
    import_module("facesphere_tasks.normal").rate_at(0)  # the first kernel sets Numba up
    gc.freeze()
    gc.enable()


def work(joined: Any, config: dict[str, Any], keys: dict[str, Any], **options: Any) -> None:
    """Be a Dask worker with these `options`, until it or the keeper ends."""
    threading.Thread(target=_end_with_keeper, daemon=True).start()
    logging.disable(logging.CRITICAL)  # errors reach the user through their tasks
    warnings.filterwarnings("ignore", module="distributed")
    gc.set_threshold(100_000)

    import dask
    from distributed import Security, Worker

    async def serve() -> None:
        async with Worker(security=Security(**keys), **options) as worker:
            joined.value = True
            await worker.finished()

    dask.config.set(config)
    asyncio.run(serve())
    os._exit(0)  # a task's thread would be waited for


def _end_with_keeper() -> None:
    if keeper := multiprocessing.parent_process():
        keeper.join()
    os._exit(0)


if __name__ == "__main__":
    keep(*sys.argv[1:])
