"""What all trackable containers share: gathering weights, layers, losses and updates from their elements."""

from collections.abc import Iterable, Iterator
from typing import Any, Self, SupportsIndex

from graphtool.authoring.variables import Variable
from graphtool.diagnostics import UsageError
from graphtool.tracking.base import Trackable, is_trackable
from graphtool.tracking.wrapping import wrap

BYPASSED = "it was modified outside the wrapper, through the {} that was assigned"


class Container(Trackable):
    """A list, dict or tuple whose trackable elements are saved. Set `trainable` to False to freeze all in it."""

    trainable = True

    @property
    def trainable_weights(self) -> list[Variable]:
        """The elements' trainable variables; none if `trainable` is False."""
        return list(self._variables(trainable=True)) if self.trainable else []

    @property
    def non_trainable_weights(self) -> list[Variable]:
        """The other variables of the elements."""
        frozen = () if self.trainable else self._variables(trainable=True)
        return [*frozen, *self._variables(trainable=False)]

    @property
    def weights(self) -> list[Variable]:
        """All variables of the elements, the trainable ones first."""
        return [*self._variables(trainable=True), *self._variables(trainable=False)]

    variables = weights
    trainable_variables = trainable_weights
    non_trainable_variables = non_trainable_weights

    @property
    def layers(self) -> list[Any]:
        """The modules among the elements and in nested containers, each once."""
        layers: list[Any] = []
        pending: list[Any] = [self]
        seen = set()
        while pending:
            item = pending.pop()
            if id(item) not in seen:
                seen.add(id(item))
                if isinstance(item, Container):
                    pending += reversed(item._elements())
                elif hasattr(item, "trainable_weights") and not isinstance(item, type):
                    layers.append(item)
        return layers

    @property
    def losses(self) -> list[Any]:
        """The `losses` of all `layers`, joined."""
        return [loss for layer in _get(self, "layers") for loss in getattr(layer, "losses", ())]

    @property
    def updates(self) -> list[Any]:
        """The `updates` of all `layers`, joined."""
        return [update for layer in _get(self, "layers") for update in getattr(layer, "updates", ())]

    def _elements(self) -> list[Any]:
        """Return the values in the order in which they are gathered."""
        raise NotImplementedError

    def _variables(self, *, trainable: bool) -> Iterator[Variable]:
        for element in self._elements():
            if isinstance(element, Variable):
                yield from [element] if element.trainable == trainable else []
            elif isinstance(element, Trackable):
                yield from _get(element, "trainable_weights" if trainable else "non_trainable_weights")


class StoringContainer(Container):
    """A container that keeps its elements in a plain list or dict, and notes the places of NoDependency values."""

    _storage: Any
    _untracked: set[Any]

    def copy(self) -> Self:
        """Return a container of the same kind, with the same elements."""
        copied = type(self)()
        copied.__setstate__(self.__getstate__())
        return copied

    def __getitem__(self, place: Any) -> Any:
        return self._storage[place]

    def __len__(self) -> int:
        return len(self._storage)

    def __iter__(self) -> Iterator[Any]:
        elements: Iterator[Any] = iter(self._storage)
        return elements

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._storage!r})"

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return type(self), (), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_storage": self._storage.copy(), "_untracked": set(self._untracked)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


def variables_last(values: Iterable[Any]) -> list[Any]:
    """Return the values with the variables at the end.

    TensorFlow lists a sequence's own variables after those of its modules and nested containers.
    """
    return sorted(values, key=lambda value: isinstance(value, Variable))


def strictly_wrapped(value: Any, container: Container) -> Any:
    stored = wrap(value)
    if not is_trackable(stored):
        message = f"only trackable objects may be stored in a {type(container).__name__}, not {type(stored).__name__}"
        raise UsageError("bad-argument", message, hint="a plain list or dict takes any value")
    return stored


def _get(item: Any, name: str) -> Any:
    """Return a container's property.

    A named tuple may have a field called `layers` or `trainable_weights`, which hides the property.
    """
    if isinstance(item, tuple):
        return getattr(Container, name).fget(item)
    return getattr(item, name, ())
