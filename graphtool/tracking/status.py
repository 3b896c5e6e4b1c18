"""What reading a checkpoint returns: assertions about how well it matched the program."""

from collections.abc import Callable
from typing import Self

from graphtool.diagnostics import GraphError, did_you_mean, listing
from graphtool.tracking.object_graph import ObjectGraph
from graphtool.tracking.restoration import Restoration

_MOST_NAMED = 20


class UnmatchedError(GraphError, AssertionError):
    """A checkpoint and the program do not match. It is an AssertionError, as in TensorFlow."""


class LoadStatus:
    """Each assertion looks at the objects as they are when it is called, and returns the status for chaining."""

    def __init__(self, restoration: Restoration | None, objects: Callable[[], ObjectGraph]) -> None:
        self._restoration = restoration
        self._objects = objects

    def assert_consumed(self) -> Self:
        """Raise unless every variable has had a value from the checkpoint, and every value has found a variable."""
        self.assert_existing_objects_matched()
        if keys := self._read().unused_keys():
            raise self._unmatched(f"no variable took these values of the checkpoint: {listing(keys, _MOST_NAMED)}")
        return self

    def assert_existing_objects_matched(self) -> Self:
        """Raise unless every variable has had a value from the checkpoint, which may hold more."""
        restoration, objects = self._read(), self._objects()
        restored = set(map(id, restoration.restored.values()))
        if paths := [objects.path(number) for number, item in objects.variables() if id(item) not in restored]:
            hint = did_you_mean(paths[0], (key.partition("/.ATTRIBUTES/")[0] for key in restoration.unused_keys()))
            message = f"the checkpoint gave no value to these variables: {listing(paths, _MOST_NAMED)}"
            raise self._unmatched(message, hint)
        return self

    def assert_nontrivial_match(self) -> Self:
        """Something besides the root has matched."""
        restoration = self._read()
        if len(restoration.matched) <= 1 and not restoration.restored:
            raise self._unmatched("nothing but the root object matches the checkpoint")
        return self

    def expect_partial(self) -> Self:
        """Accepted for TensorFlow's sake, where it silences a warning that is never given here."""
        return self

    def _read(self) -> Restoration:
        if self._restoration is None:
            raise UnmatchedError("unmatched-object", "no checkpoint was given, so nothing was restored")
        return self._restoration

    def _unmatched(self, message: str, hint: str | None = None) -> UnmatchedError:
        return UnmatchedError("unmatched-object", message, self._read().reader.location, hint)
