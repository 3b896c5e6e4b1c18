"""A process to run jobs in, since a damaged graph can make TensorFlow abort."""

import faulthandler
import gc
import logging
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from importlib import import_module
from typing import Any

_QUIET_AND_SERIAL = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "0",
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_NUM_INTRAOP_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def _call(module: str, function: str, *arguments: Any) -> Any:
    if not gc.get_freeze_count():
        faulthandler.enable(all_threads=False)  # To show whose fault an abort is.
        gc.freeze()  # Or each collection would walk all of TensorFlow.
    import_module("tensorflow").get_logger().setLevel("ERROR")
    logging.getLogger("absl").setLevel("ERROR")
    return getattr(import_module(module), function)(*arguments)


class Worker:
    """Forked from a server that has TensorFlow imported, so that a new one costs little.

    TensorFlow keeps something of every graph, so the process is replaced after `calls` calls.
    """

    def __init__(self, module: str = "tools.differential.trials", calls: int = 50) -> None:
        self._module, self._calls = module, calls
        os.environ.update(_QUIET_AND_SERIAL)
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload([module])
        self._start()

    def _start(self) -> None:
        self._pool = ProcessPoolExecutor(1, self._context, max_tasks_per_child=self._calls)

    def call(self, function: str, *arguments: Any) -> Any:
        """Return the result of a function in the module, or None if the process died."""
        try:
            return self._pool.submit(_call, self._module, function, *arguments).result()
        except BrokenProcessPool:
            self._start()
            return None
