"""The types of what inspection returns. They are plain dicts, as JSON has them; None stands for what is unknown."""

from typing import Any, NotRequired, TypedDict


class TensorType(TypedDict):
    """A dtype's name, and a shape with None for each unknown size."""

    dtype: str | None
    shape: list[int | None] | None


class TensorDescription(TensorType):
    """A tensor. A graph's input tells whether it is `optional`; a sparse or ragged one has `components` for a name."""

    name: str | None
    optional: NotRequired[bool]
    components: NotRequired[list[str]]


class SignatureDescription(TypedDict):
    """A signature's tensors by their keys, as it states them."""

    inputs: dict[str, TensorDescription]
    outputs: dict[str, TensorDescription]
    method: str


class Summary(TypedDict):
    """The overview of a model. `nodes` and `ops` count the top-level graph; `signature_keys` are those for callers.

    `executed` counts what the signatures run, through their calls. A model without any lists its `object_functions`.
    """

    format: str
    encoding: str | None
    versions: dict[str, Any]
    tags: list[str]
    meta_graphs: list[list[str]]
    nodes: int
    ops: dict[str, int]
    unknown_ops: list[str]
    functions: int
    library: dict[str, dict[str, Any]]
    inputs: list[TensorDescription]
    outputs: list[TensorDescription]
    parameters: dict[str, Any]
    scopes: dict[str, Any]
    executed: dict[str, Any] | None
    object_functions: dict[str, dict[str, Any]]
    devices: dict[str, int]
    colocation: dict[str, list[str]]
    xla: dict[str, Any]
    opencv_companion: bool
    signatures: dict[str, SignatureDescription]
    signature_keys: list[str]
    collections: dict[str, int]
    assets: list[str]
    tensors: NotRequired[dict[str, TensorType]]
