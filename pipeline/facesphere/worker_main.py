"""The main module of the worker processes that we start, in place of the caller's script.

It lies outside the cluster package so that it runs before anything slow is imported.
"""

import gc
import logging
import signal
import warnings

if __name__ == "__mp_main__":
    # Ctrl-C goes to the whole process group; the parent stops its workers itself.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Errors reach the user through their tasks.
    logging.disable(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="distributed")
    # Importing Dask and Numba makes many objects and no garbage.
    gc.set_threshold(100_000)
