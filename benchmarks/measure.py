"""The cost of one whole `graphtool` process."""

import os
import subprocess
import sys
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float  # Of CPU time, which other work on the machine disturbs less than wall time.
    megabytes: float


def measure(arguments: list[str], expected_status: int = 0) -> Cost:
    process = subprocess.Popen([sys.executable, "-m", "graphtool_cli", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != expected_status:
        raise SystemExit(f"graphtool {' '.join(arguments)} failed")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
