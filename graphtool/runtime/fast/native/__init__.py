"""Kernels compiled for this processor with llvmlite, the `fast` extra.

A kernel is a function of some named integers and addresses, and of a task number. A `Job` is a kernel with its
arguments and a count of tasks; a `Team` runs jobs on several threads. Kernels check nothing: all sizes come from
arrays that the plain kernels have already accepted.
"""
