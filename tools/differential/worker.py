"""A process to run jobs in, since a damaged graph can make TensorFlow abort."""

import faulthandler
import gc
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from importlib import import_module
from typing import Any

_TRIALS = "tools.differential.trials"
_QUIET_AND_SERIAL = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
# TensorFlow keeps something of every graph, so a process is replaced now and then.
_CALLS_PER_PROCESS = 50


def _call(function: str, *arguments: Any) -> Any:
    if not gc.get_freeze_count():
        faulthandler.enable(all_threads=False)  # To show whose fault an abort is.
        gc.freeze()  # Or each collection would walk all of TensorFlow.
    import_module("tensorflow").get_logger().setLevel("ERROR")
    return getattr(import_module(_TRIALS), function)(*arguments)


class Worker:
    """Forked from a server that has TensorFlow imported, so that a new one costs little."""

    def __init__(self) -> None:
        os.environ.update(_QUIET_AND_SERIAL)
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload([_TRIALS])
        self._start()

    def _start(self) -> None:
        self._pool = ProcessPoolExecutor(1, self._context, max_tasks_per_child=_CALLS_PER_PROCESS)

    def call(self, function: str, *arguments: Any) -> Any:
        """Return the result of a function in `trials`, or None if the process died."""
        try:
            return self._pool.submit(_call, function, *arguments).result()
        except BrokenProcessPool:
            self._start()
            return None
