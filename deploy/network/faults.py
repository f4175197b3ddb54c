"""The second half of check.sh, which makes the hosts: `faults.py FOLDER SERVER_COMMAND...`.

It runs on the switch between the hosts, and brings each fault about while work is in flight.
"""

import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import s3fs
from distributed import Client

WORK, *SERVER = sys.argv[1:]
DEPLOY = Path(__file__).parents[1]
ADDRESSES = {"head": "10.77.0.2", "one": "10.77.0.3", "two": "10.77.0.4"}
SCHEDULER, STUDY = "tls://head:8786", "s3://faces/study"
OUTAGE_SECONDS, LOST_PERCENT = 65, 5
BEGAN = time.monotonic()
commands: list[subprocess.Popen] = []
"""Of the client's host. One that ends while something is awaited fails the check."""


def say(text: str) -> None:
    print(f"{time.monotonic() - BEGAN:4.0f} s  {text}", flush=True)


def start(host: str, *command: object, log: str = "") -> subprocess.Popen:
    with open(f"{WORK}/{log or host}.log", "a") as file:
        words = ["ip", "netns", "exec", host, *map(str, command)]
        return subprocess.Popen(words, stdout=file, stderr=file)


def on(host: str, *command: str) -> str:
    return subprocess.check_output(["ip", "netns", "exec", host, *command], text=True)


def until(what: str, condition: Callable[[], object], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert all(c.poll() is None for c in commands), f"The command ended before {what}."
        assert time.monotonic() < deadline, f"Waited in vain until {what}."
        time.sleep(0.02)


@contextmanager
def running(*words: str) -> Iterator[subprocess.Popen]:
    """A command of facesphere, which must succeed."""
    commands.append(start("client", "facesphere", *words, "--scheduler", SCHEDULER))
    yield commands[0]
    assert commands.pop().wait(600) == 0, f"{words[0]} failed."
    say(f"{words[0]} has finished.")


@contextmanager
def frozen(*processes: subprocess.Popen) -> Iterator[None]:
    tops = [psutil.Process(process.pid) for process in processes]
    family = [member for top in tops for member in (top, *top.children(recursive=True))]
    for member in family:
        member.suspend()
    yield
    for member in family:
        member.resume()


@contextmanager
def dropping(percent: int, *hosts: str) -> Iterator[None]:
    """Lose a share of the packets to and from these hosts, without a word to either side."""
    chance = f"numgen random mod 100 < {percent}" if percent < 100 else ""
    table, ports = f"bridge lose{percent}", ", ".join(f'"to-{host}"' for host in hosts)
    rules = f"""table {table} {{ chain frames {{
        type filter hook forward priority 0
        iifname {{ {ports} }} {chance} counter drop
        oifname {{ {ports} }} iifname != {{ {ports} }} {chance} counter drop
    }}; }}"""
    subprocess.run(["nft", rules], check=True)
    yield
    listed = subprocess.check_output(["nft", f"list table {table}"], text=True)
    subprocess.run(["nft", f"delete table {table}"], check=True)
    lost = sum(map(int, re.findall(r"packets (\d+)", listed)))
    assert lost, "No packet was dropped."
    say(f"Dropped {lost} packets for {', '.join(hosts)}.")


class Hosts:
    def __init__(self) -> None:
        self.store = start("store", *SERVER)
        node = (DEPLOY / "hosts/node.sh", f"{WORK}/keys")
        start("head", *node, "scheduler", "head:8786")
        worker = (*node, "worker", "head:8786", "--nworkers", "1", "--memory-limit", "2GB")
        # One is given its interface. The other must take the one that leads to the scheduler.
        self.workers = [start("one", *worker, "--interface", "cluster"), start("two", *worker)]
        self.dask = Client(SCHEDULER, timeout=120)
        self.s3 = s3fs.S3FileSystem(use_listings_cache=False)
        until("the store is up", self.store_answers)
        self.s3.put(f"{WORK}/scans", "faces/scans", recursive=True)
        self.await_workers()

    def store_answers(self) -> bool:
        with suppress(Exception):
            self.s3.makedirs("faces", exist_ok=True)
            self.s3.pipe("faces/ready", b"yes")
            return True
        return False

    def await_workers(self) -> None:
        until("both workers have joined", lambda: len(self.dask.nthreads()) == 2)

    def tasks(self, stage: str, host: str = "") -> set[str]:
        """Those that workers have been given, and have not finished. `stage` is a pattern."""
        address, given = f"{ADDRESSES[host]}:" if host else "", self.dask.processing()
        keys = (str(key) for worker in given if address in worker for key in given[worker])
        return {key for key in keys if re.match(stage, key)}

    @contextmanager
    def amid(self, stage: str, host: str = "") -> Iterator[None]:
        """Hold the workers still, at a moment when they have tasks of this stage."""
        while True:
            until(f"{stage} is under way", lambda: self.tasks(stage, host))
            with frozen(*self.workers):
                time.sleep(0.5)
                if tasks := self.tasks(stage, host):
                    say(f"Tasks of {stage} in flight on {host or 'the workers'}: {len(tasks)}.")
                    yield
                    break

    def check_listeners(self) -> None:
        """Dask's ports are on the cluster's network alone, and its web pages on loopback."""
        for host, wanted in (("head", 1), ("one", 2), ("two", 2)):  # a nanny and a worker
            found = [line.split()[3] for line in on(host, "ss", "-Hltn").splitlines()]
            places = sorted(address.rpartition(":")[0] for address in found)
            assert places == [ADDRESSES[host]] * wanted + ["127.0.0.1"], (host, found)
            say(f"{host} listens on {', '.join(sorted(found))}.")

    def cut_off(self, stage: str, host: str) -> None:
        """Until the scheduler has given the worker up."""
        with ExitStack() as cut:
            with self.amid(stage, host):
                cut.enter_context(dropping(100, host))
            say(f"Cut {host} off.")
            until("it is given up", lambda: ADDRESSES[host] not in str(self.dask.nthreads()))

    def restart_store(self, stage: str) -> None:
        """Its port refuses connections, and then it takes a while to find its data again."""
        with self.amid(stage):
            held = self.tasks(stage)
            self.store.send_signal(signal.SIGKILL)
            self.store.wait()
        say("Killed the store.")
        time.sleep(OUTAGE_SECONDS)
        assert self.tasks(stage), "No work was waiting for the store."
        self.store = start("store", *SERVER)
        say("Started the store again.")
        until("work goes on", lambda: self.tasks(stage) - held)

    def freeze_store(self, command: subprocess.Popen) -> None:
        """While the study is being published. Its port takes connections, and never answers."""
        plan = f"{STUDY}/work/commit.json"
        until("the study is being published", lambda: self.s3.exists(plan), 600)
        with frozen(self.store):
            assert not on("client", "ss", "-Hltn"), "The client listens."
            say("Froze the store in the middle of the commit.")
            time.sleep(OUTAGE_SECONDS)
            assert command.poll() is None, "The command did not wait for the store."
            command.send_signal(signal.SIGSTOP)  # so that it cannot renew its lock yet
        second = start("two", "facesphere", "forget", STUDY, "person001", log="second")
        assert second.wait(120) == 1 and "in use" in Path(WORK, "second.log").read_text()
        command.send_signal(signal.SIGCONT)
        say("The store is back, and a second writer was turned away.")


def main() -> None:
    hosts = Hosts()
    hosts.check_listeners()
    with running("extract", "s3://faces/scans/manifest.csv", "--out", STUDY):
        hosts.restart_store("extract")
        hosts.cut_off("extract", "one")
    hosts.await_workers()
    say("The worker has come back.")
    with (
        dropping(LOST_PERCENT, "store", "head", "one", "two", "client"),
        running("evaluate", STUDY) as command,
    ):
        hosts.cut_off("compare|merge|figures", "two")
        hosts.freeze_store(command)
    hosts.await_workers()
    hosts.check_listeners()
    left = [key for key in hosts.s3.find(STUDY) if "/work/" in key or "/.lock/" in key]
    assert not left, left
    print(printed := Path(WORK, "client.log").read_text())
    assert not re.search("Traceback|Warning|interrupted", printed), (
        "A command raised a false alarm."
    )
    subprocess.run([sys.executable, DEPLOY / "compare.py", "check", WORK, STUDY], check=True)


if __name__ == "__main__":
    main()
