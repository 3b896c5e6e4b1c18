"""The cost of one whole process."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

GRAPHTOOL = (sys.executable, "-m", "graphtool_cli")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # Other work on the machine disturbs these less.
    megabytes: float
    printed: bytes


def measure(*command: str | Path, folder: Path | None = None, may_refuse: bool = False) -> Cost:
    start = time.perf_counter()
    with tempfile.TemporaryFile() as messages:
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=messages)
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        messages.seek(0)
        is_refusal = os.waitstatus_to_exitcode(status) == 1 and b"Traceback" not in messages.read()
    if status and not (may_refuse and is_refusal):
        raise SystemExit(f"this failed: {' '.join(map(str, command))}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, megabytes, printed)
