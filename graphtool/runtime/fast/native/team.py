"""Running jobs one after the other, each on all cores, without coming back to Python in between.

The tasks of all the jobs are numbered through. Each thread draws the next number, waits until the earlier jobs are
done, and does that task. So no thread waits for one that has not turned up: a late or busy helper only helps less.
"""

import ctypes
import os
import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import accumulate
from queue import SimpleQueue
from typing import Any

import numpy as np

from graphtool.runtime.fast.native.emitter import Job
from graphtool.runtime.fast.native.machine import compile_function
from graphtool.runtime.fast.workspace import aligned_zeros
from graphtool.tensors.arrays import Array

_MAX_THREADS = 16
_TASKS_PER_THREAD = 4  # With fewer, a helper would wake up to find them done.
_converted = ctypes.c_void_p.from_param

# `counters` has the next number to draw and, a cache line further, the count of tasks done. Each row of `jobs` has a
# kernel, its arguments, its first number and its last plus one. The leader opens the round, and stays to its end.
_WORK = """
%Job = type { ptr, ptr, i64, i64 }
declare i32 @sched_yield()

define internal void @wait_for(ptr %done, i64 %count) {
entry:
  br label %look
look:
  %finished = load atomic i64, ptr %done acquire, align 8
  %is_enough = icmp sge i64 %finished, %count
  br i1 %is_enough, label %go, label %yield
yield:
  call i32 @sched_yield()
  br label %look
go:
  ret void
}

define void @work(ptr %counters, ptr %jobs, i64 %total, i64 %leads) {
entry:
  %done = getelementptr i64, ptr %counters, i64 16
  %is_leader = icmp ne i64 %leads, 0
  br i1 %is_leader, label %open, label %draw
open:
  store atomic i64 0, ptr %done seq_cst, align 8
  store atomic i64 0, ptr %counters seq_cst, align 8
  br label %draw
draw:
  %number = atomicrmw add ptr %counters, i64 1 seq_cst
  %is_task = icmp slt i64 %number, %total
  br i1 %is_task, label %find, label %leave
find:
  %row = phi ptr [ %jobs, %draw ], [ %next_row, %find ]
  %job = load %Job, ptr %row
  %end = extractvalue %Job %job, 3
  %next_row = getelementptr %Job, ptr %row, i64 1
  %is_found = icmp slt i64 %number, %end
  br i1 %is_found, label %run, label %find
run:
  %kernel = extractvalue %Job %job, 0
  %arguments = extractvalue %Job %job, 1
  %first = extractvalue %Job %job, 2
  %task = sub i64 %number, %first
  call void @wait_for(ptr %done, i64 %first)
  call void %kernel(ptr %arguments, i64 %task)
  atomicrmw add ptr %done, i64 1 seq_cst
  br label %draw
leave:
  %awaited = select i1 %is_leader, i64 %total, i64 0
  call void @wait_for(ptr %done, i64 %awaited)
  ret void
}
"""


@cache
def _work() -> Callable[..., None]:
    return ctypes.CFUNCTYPE(None)(compile_function(_WORK, "work"))


@cache
def thread_count() -> int:
    """Return the number of cores that this process may use, or OMP_NUM_THREADS if that is lower."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(wanted) if wanted.isdecimal() else _MAX_THREADS))


@cache
def _invitations() -> SimpleQueue["Team"]:
    """Start the helper threads, and return the queue that they sleep on."""
    invitations: SimpleQueue[Team] = SimpleQueue()

    def serve() -> None:
        while True:
            team = invitations.get()  # The name keeps its tables alive during the call.
            team.help()
            del team

    for _ in range(thread_count() - 1):
        threading.Thread(target=serve, name="graphtool-kernels", daemon=True).start()
    return invitations


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(after_in_child=_invitations.cache_clear)


class Team:
    """Jobs that run in order."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = jobs  # They hold the arrays that the tables point to, as long as any thread holds the team.
        self._arguments = list(map(_argument_words, jobs))
        ends = list(accumulate(job.tasks for job in jobs))
        rows = zip((job.kernel.address for job in jobs), map(_word, self._arguments), [0, *ends], ends)
        self._table = np.array(list(rows), np.int64)
        self._counters = aligned_zeros([32], np.int64)
        self._counters[0] = ends[-1]  # No round is open yet.
        # Arguments that are converted beforehand make the call cheaper, and a loop makes it in every iteration.
        words = _word(self._counters), _word(self._table), ends[-1]
        self._lead, self.help = (partial(_work(), *map(_converted, (*words, leads))) for leads in (1, 0))
        self._helpers = min(thread_count() - 1, (ends[-1] - len(jobs)) // _TASKS_PER_THREAD)

    def run(self) -> None:
        for _ in range(self._helpers):
            _invitations().put(self)
        self._lead()


def _argument_words(job: Job) -> Array:
    return np.array([_word(job.arguments[name]) for name in job.kernel.parameters], np.int64)


def _word(argument: Any) -> int:
    return int(argument.ctypes.data if isinstance(argument, np.ndarray) else argument)
