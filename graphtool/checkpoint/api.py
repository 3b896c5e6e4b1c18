"""Reading checkpoints under the names that TensorFlow's `tf.train` uses."""

import os

from graphtool.checkpoint.locating import locate
from graphtool.checkpoint.reader import Checkpoint
from graphtool.diagnostics import FileError
from graphtool.tensors.arrays import Array
from graphtool.tensors.dtypes import DType


class CheckpointReader(Checkpoint):
    """A read-only mapping of a checkpoint's keys to arrays, each of which is read and verified when it is asked for."""

    def has_tensor(self, key: str) -> bool:
        """Whether the checkpoint has this key."""
        return key in self

    def get_tensor(self, key: str) -> Array:
        """Return a tensor as a read-only array. Raises GraphError, with the nearest keys, if there is no such key."""
        return self.read(key)

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        """Return each key's shape, from the index alone."""
        return {key: list(entry.shape) for key, entry in self.entries.items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        """Return each key's dtype, from the index alone."""
        return {key: entry.dtype for key, entry in self.entries.items()}


def load_checkpoint(ckpt_dir_or_file: str | os.PathLike[str], *, keep_open: bool = False) -> CheckpointReader:
    """Open a checkpoint by its prefix, any of its files, its state file, its folder or its SavedModel.

    Only the index is read. Raises FileError if that is missing or damaged. With `keep_open`, each file stays open from
    its first use, and so can still be read once it is replaced.
    """
    # A caller may keep more readers than a process can have open files.
    return CheckpointReader(ckpt_dir_or_file, held=keep_open)


def list_variables(ckpt_dir_or_file: str | os.PathLike[str]) -> list[tuple[str, list[int]]]:
    """Return each key of a checkpoint with its shape, in key order."""
    return list(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: str | os.PathLike[str], name: str) -> Array:
    """Return one tensor of a checkpoint. A variable's name may keep its ":0"."""
    reader = load_checkpoint(ckpt_dir_or_file)
    return reader.get_tensor(name if name in reader else name.removesuffix(":0"))


def latest_checkpoint(checkpoint_dir: str | os.PathLike[str]) -> str | None:
    """Return the prefix that a folder's state file names, or that of its only checkpoint; otherwise None."""
    try:
        return os.fspath(locate(checkpoint_dir).prefix)
    except FileError:
        return None
