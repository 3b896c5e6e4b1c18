"""A model's signatures: the keys by which callers know the tensors that it takes and gives."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from keyword import iskeyword

from graphtool import proto
from graphtool.diagnostics import GraphError, UsageError, listing
from graphtool.graph.graph import ElementLike, Graph
from graphtool.graph.meta.collections import asset_files
from graphtool.graph.meta.mentions import RESERVED_SIGNATURES, tensor_names
from graphtool.graph.names import split_name
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.ops.traits import PLACEHOLDERS
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import Array
from graphtool.tensors.codec import StoredTensor
from graphtool.tensors.shapes import Shape, shape_from_proto, shape_to_proto

DEFAULT_SIGNATURE = "serving_default"
PREDICT = "tensorflow/serving/predict"


def all_signatures(meta: proto.MetaGraphDef | None) -> dict[str, proto.SignatureDef]:
    """Return every signature by key, sorted, also those that only name a SavedModel's init or train op."""
    return dict(sorted(meta.signature_def.items())) if meta is not None else {}


def callable_signatures(graph: Graph) -> dict[str, proto.SignatureDef]:
    """Return the signatures meant for callers, by key: not those that only name a SavedModel's init or train op."""
    return {key: each for key, each in all_signatures(graph.meta).items() if not key.startswith(RESERVED_SIGNATURES)}


def changed_keys(graph: Graph) -> set[str]:
    """Return the keys of the callable signatures that were added, changed or dropped since the model was loaded."""
    now, loaded = callable_signatures(graph), graph.origin.signatures if graph.origin else {}
    keys = (key for key in (*now, *loaded) if not key.startswith(RESERVED_SIGNATURES))
    return {key for key in keys if now.get(key) != loaded.get(key)}


def signature_tensors(graph: Graph, role: str) -> list[Output]:
    """Return the "inputs" or the "outputs" of all signatures."""
    infos = (info for each in callable_signatures(graph).values() for _, info in sorted(getattr(each, role).items()))
    return [tensor for info in infos for name in tensor_names(info) if (tensor := find_output(graph, name))]


def served_nodes(graph: Graph, keys: Iterable[str] | None = None) -> dict[Node, None]:
    """Return the top-level nodes that these signatures, or all, execute or are fed at, each after its sources."""
    served: dict[Node, None] = {}
    for key in signature_keys(graph) if keys is None else keys:
        signature = SignatureTensors(graph, key)
        fed, fetched = (
            [tensor for name in side.values() if (tensor := find_output(graph, name))]
            for side in (signature.inputs, signature.outputs)
        )
        served |= dict.fromkeys(tensor.node for tensor in fed if not tensor.node.inputs)
        served |= needed_for(fetched, fed)
    return served


def needed_for(outputs: Iterable[Output], fed: Collection[Output], ops: Iterable[Node] = ()) -> dict[Node, None]:
    """Return the nodes that a step runs for these outputs and ops if those tensors are fed, each after its sources."""
    given = set(fed)
    inputs = {tensor.node for tensor in given if len(tensor.node.outputs if tensor.node.find_signature() else ()) == 1}

    def sources(node: Node) -> list[Node]:
        waits = (source for source in node.control_inputs if source not in inputs)
        return [*(tensor.node for tensor in node.inputs if tensor not in given), *waits]

    return ancestors([*(tensor.node for tensor in outputs if tensor not in given), *ops], sources)


def unfed_placeholders(outputs: Iterable[Output], fed: Collection[Output]) -> list[Node]:
    return [node for node in needed_for(outputs, fed) if node.op in PLACEHOLDERS and not node.inputs]


def find_output(graph: Graph, name: str) -> Output | None:
    """Return the tensor that a MetaGraph names, if there is one. A bare name may be that of a node without outputs."""
    try:
        element = graph.element(name) if split_name(name)[0] in graph else None
    except GraphError:
        return None
    return Output(element) if isinstance(element, Node) else element


def signature_keys(graph: Graph) -> list[str]:
    """Return the keys of the signatures that are meant for callers, sorted."""
    return list(callable_signatures(graph))


def default_signature_key(graph: Graph) -> str | None:
    """Return "serving_default", or else the only signature."""
    keys = signature_keys(graph)
    return DEFAULT_SIGNATURE if DEFAULT_SIGNATURE in keys else keys[0] if len(keys) == 1 else None


class SignatureTensors:
    """`inputs` and `outputs` map keys to tensor names.

    A sparse tensor `x` has the keys `x/indices`, `x/values` and `x/dense_shape`, and any other composite tensor `x/0`,
    `x/1` and so on. Raises GraphError if the graph has no such signature.
    """

    def __init__(self, graph: Graph, key: str) -> None:
        if graph.meta is None or key not in graph.meta.signature_def:
            known = signature_keys(graph)
            hint = f"it has {listing(known, 20)}" if known else "it has none, so name its tensors instead"
            raise GraphError("unknown-signature", f"the model has no signature {key!r}", hint=hint)
        self.key = key
        self.graph = graph
        self.definition = graph.meta.signature_def[key]
        self.inputs = _flattened(self.definition.inputs)
        self.outputs = _flattened(self.definition.outputs)

    def defaults(self) -> dict[str, Array]:
        """Return the values that the signature gives to inputs that are left out, by tensor name."""
        stored = self.definition.defaults
        return {name: StoredTensor(stored[key]).array for key, name in self.inputs.items() if key in stored}

    def input_shapes(self) -> dict[Output, Shape]:
        dense = (info for info in self.definition.inputs.values() if info.name)
        return {self.graph.output(info.name): stated_shape(info) for info in dense}


def stated_shape(info: proto.TensorInfo) -> Shape:
    return shape_from_proto(info.tensor_shape) if info.HasField("tensor_shape") else None


def _flattened(infos: Mapping[str, proto.TensorInfo]) -> dict[str, str]:
    return {part: name for key in sorted(infos) for part, name in _parts(key, infos[key])}


def _parts(key: str, info: proto.TensorInfo) -> Iterator[tuple[str, str]]:
    if info.HasField("coo_sparse"):
        for part in ("indices", "values", "dense_shape"):
            yield f"{key}/{part}", getattr(info.coo_sparse, f"{part}_tensor_name")
    elif info.HasField("composite_tensor"):
        for index, component in enumerate(info.composite_tensor.components):
            yield from _parts(f"{key}/{index}", component)
    else:
        yield key, info.name


def put_signature(
    graph: Graph, inputs: Mapping[str, ElementLike], outputs: Mapping[str, ElementLike], key: str = DEFAULT_SIGNATURE
) -> None:
    """Add or replace a signature of top-level tensors.

    Raises GraphError if the outputs need a placeholder that is not among the inputs.
    """
    require_legal_key(key)
    if not outputs:
        raise UsageError("bad-signature", "a signature needs at least one output", hint="give `outputs=` KEY=TENSOR")
    fed = {name: graph.output(tensor) for name, tensor in inputs.items()}
    fetched = {name: graph.output(tensor) for name, tensor in outputs.items()}
    _require_callable(graph, fed, fetched.values())
    inference = Inference(graph)
    signature = proto.SignatureDef(
        method_name=PREDICT,
        inputs={name: tensor_info(tensor, inference) for name, tensor in fed.items()},
        outputs={name: tensor_info(tensor, inference) for name, tensor in fetched.items()},
    )
    store_signature(graph, key, signature)


def store_signature(graph: Graph, key: str, signature: proto.SignatureDef) -> None:
    """Add or replace a signature as it is given, unchecked."""
    graph.meta = graph.meta or proto.MetaGraphDef()
    graph.meta.signature_def[key].CopyFrom(signature)


def keep_only_signature(graph: Graph, key: str) -> None:
    """Remove the other signatures. Raises GraphError if the model has none of this key."""
    kept = SignatureTensors(graph, key).key
    remove_signatures(graph, [other for other in signature_keys(graph) if other != kept])


def remove_signatures(graph: Graph, keys: Iterable[str]) -> None:
    for key in keys:
        assert graph.meta is not None
        del graph.meta.signature_def[key]


def remove_input(signature: proto.SignatureDef, key: str) -> None:
    del signature.inputs[key]
    signature.defaults.pop(key, None)


def served_alone(meta: proto.MetaGraphDef, key: str | None) -> proto.MetaGraphDef:
    """Return a MetaGraph with only the tags and this signature, whose outputs are no refs, as after freezing."""
    alone = proto.MetaGraphDef(meta_info_def={"tags": meta.meta_info_def.tags})
    alone.meta_info_def.stripped_default_attrs = meta.meta_info_def.stripped_default_attrs
    if key is not None:
        alone.signature_def[key].CopyFrom(meta.signature_def[key])
        for info in alone.signature_def[key].outputs.values():
            info.dtype = dtypes.from_enum(info.dtype).base.enum
    return alone


def repoint(graph: Graph, infos: Iterable[proto.TensorInfo], moves: Mapping[Output, Output]) -> list[Output]:
    """Have a signature's inputs or outputs name other tensors. Return the old ones that they named."""
    pending, moved = list(infos), []
    for info in pending:  # It grows while it is read.
        pending += info.composite_tensor.components
        parts = [(info.coo_sparse, f"{part}_tensor_name") for part in ("indices", "values", "dense_shape")]
        for message, field in ((info, "name"), *parts):
            if (old := find_output(graph, getattr(message, field))) is not None and old in moves:
                setattr(message, field, moves[old].name)
                moved.append(old)
    return moved


def unfetchable_outputs(graph: Graph, key: str) -> list[Output]:
    """Return a signature's outputs that a loader refuses: C++ fetches nothing that it feeds, and Python no ref."""
    signature = SignatureTensors(graph, key)
    fed = {find_output(graph, name) for name in signature.inputs.values()}
    outputs = filter(None, (find_output(graph, name) for name in signature.outputs.values()))
    return [tensor for tensor in outputs if tensor in fed or tensor.dtype.is_ref]


def require_legal_key(key: str) -> None:
    if not key or key.startswith(RESERVED_SIGNATURES):
        message = f"{key!r} cannot be a signature's key"
        raise UsageError("bad-signature", message, hint=f"those that start with {RESERVED_SIGNATURES!r} are reserved")


def _require_callable(graph: Graph, inputs: Mapping[str, Output], outputs: Iterable[Output]) -> None:
    keys: dict[Output, str] = {}
    for key, tensor in inputs.items():
        if keys.setdefault(tensor, key) != key:
            raise GraphError("bad-signature", f"the inputs {keys[tensor]!r} and {key!r} are both {tensor.name!r}")

    assets = [find_output(graph, asset.tensor_info.name) for asset in asset_files(graph.meta)] if graph.meta else []
    if unfed := [node.name for node in unfed_placeholders(outputs, [*keys, *filter(None, assets)])]:
        message = f"the outputs need placeholders that are not among the inputs: {listing(unfed, 10)}"
        hint = f"add `inputs=` KEY={unfed[0]}, or give it a value with `edited(fix=...)`"
        raise GraphError("bad-signature", message, hint=hint)


def tensor_info(tensor: Output, inference: Inference) -> proto.TensorInfo:
    dtype = tensor.node.signature.output_dtypes[tensor.port].base
    if dtype is dtypes.invalid:
        raise GraphError("bad-signature", f"the dtype of {tensor.name!r} is unknown", tensor.node.location)
    return proto.TensorInfo(
        name=tensor.name, dtype=dtype.enum, tensor_shape=shape_to_proto(inference.fact(tensor).dims)
    )


def keyword_inputs(graph: Graph) -> list[str]:
    """Return the input keys that are Python keywords, which `tf.saved_model.load` takes only from an object graph."""
    return [key for signature in callable_signatures(graph).values() for key in signature.inputs if iskeyword(key)]
