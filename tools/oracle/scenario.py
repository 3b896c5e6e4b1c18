"""A scenario: a function that builds a TensorFlow graph, and yields the steps to run on it in one session."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple


class Fed(NamedTuple):
    """A step with feeds. A step without any is just its fetches: a tensor, an operation or a nest of them."""

    fetches: Any
    feeds: dict[Any, Any]


Steps = Iterator[Any]
Scenario = Callable[[], Steps]
