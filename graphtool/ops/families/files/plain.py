"""Whole files as strings, and file names."""

import glob
import os

import numpy as np

from graphtool.diagnostics import FileError, GraphError, OpError
from graphtool.ops.context import KernelContext
from graphtool.ops.facts import Fact
from graphtool.ops.operands import scalar_of
from graphtool.ops.registry import kernel, shape_rule
from graphtool.system.atomic import replacing_file
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Shape, with_rank


@kernel("ReadFile")
def read_file(filename: Array, *, context: KernelContext) -> bytes:
    path = context.allowed_path(scalar_of(filename, "the filename"))
    try:
        check_allocation([path.stat().st_size], 1)
        if not path.is_file():  # A pipe or a device may never end.
            raise OpError(f"cannot read {str(path)!r}: it is not a regular file")
        return path.read_bytes()
    except OSError as error:
        raise OpError(f"cannot read {str(path)!r}: {error.strerror}") from None


@kernel("WriteFile")
def write_file(filename: Array, contents: Array, *, context: KernelContext) -> None:
    data = scalar_of(contents, "the contents")
    try:
        with replacing_file(context.allowed_path(scalar_of(filename, "the filename"), write=True)) as draft:
            draft.write_bytes(data)
    except FileError as error:
        raise GraphError.of(error.diagnostics) from None


@kernel("MatchingFiles")
def matching_files(patterns: Array, *, context: KernelContext) -> Array:
    if patterns.ndim > 1:
        raise OpError(f"the patterns must be a scalar or a vector, but have rank {patterns.ndim}")
    found = []
    for pattern in patterns.flat:
        context.allowed_path(pattern)
        found += glob.glob(os.fsdecode(pattern), include_hidden=True)  # noqa: PTH207 - The pattern may be absolute.
    names = sorted(map(os.fsencode, found))
    for name in names:
        context.allowed_path(name)  # A wildcard may have led through a link.
    return np.array(names, object)


@shape_rule("MatchingFiles")
def matching_files_shape(patterns: Fact) -> Shape:
    if (patterns.rank or 0) > 1:
        raise OpError(f"the patterns must be at most rank 1 but are rank {patterns.rank}")
    return (None,)


@kernel("ShardedFilename")
def sharded_filename(basename: Array, shard: Array, count: Array) -> bytes:
    numbers = scalar_of(shard, "the shard"), scalar_of(count, "the number of shards")
    return b"%s-%05d-of-%05d" % (scalar_of(basename, "the basename"), *numbers)


@kernel("ShardedFilespec")
def sharded_filespec(basename: Array, count: Array) -> bytes:
    return b"%s-?????-of-%05d" % (scalar_of(basename, "the basename"), scalar_of(count, "the number of shards"))


@shape_rule("ReadFile", "WriteFile", "ShardedFilename", "ShardedFilespec")
def of_scalars(*inputs: Fact) -> Shape:
    for fact in inputs:
        with_rank(fact.dims, 0, "each input")
    return ()
