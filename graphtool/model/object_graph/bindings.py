"""Which objects stand for which top-level resources, and whether both serve the same signatures."""

from collections.abc import Container, Iterator
from functools import cached_property
from keyword import iskeyword

from graphtool import proto
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model.assets import asset_reads
from graphtool.model.initializers import Setup, main_ops
from graphtool.model.object_graph.fingerprints import Fingerprints, fingerprint
from graphtool.model.object_graph.reader import (
    bound_inputs,
    bound_tensors,
    checkpoint_objects,
    children,
    needs_of,
    reachable_objects,
    saved_objects,
    signature_objects,
    traces_of,
)
from graphtool.model.resources import Resource, resource_of, resources_used, top_level_resources
from graphtool.model.signatures import SignatureTensors, find_output
from graphtool.model.weights import Weights
from graphtool.ops.traits import STATIC_TABLES
from graphtool.tensors import dtypes

# A table is one attribute that stands for two keys.
_KEY_SUFFIXES = ("", "-keys")


class Bindings:
    def __init__(self, graph: Graph, weights: Weights | None) -> None:
        self.graph = graph
        self.objects = saved_objects(graph)
        self._weights = weights
        self._fingerprints = Fingerprints(graph)

    @cached_property
    def counterparts(self) -> dict[int, proto.TrackableObjectGraph.TrackableObject]:
        """Each object's entry in the checkpoint's own object graph."""
        saved = None if self._weights is None else self._weights.objects
        return {} if saved is None else checkpoint_objects(self.objects, saved)

    @cached_property
    def resources(self) -> dict[int, Resource]:
        """The resource that each variable object and resource object stands for, where that can be told."""
        handles, bound = top_level_resources(self.graph), bound_tensors(self.graph)
        by_key: dict[str, list[Resource]] = {}
        for resource, state in self._weights.state.items() if self._weights else ():
            by_key.setdefault(state.tensors[0].key, []).append(resource)
        resources = {}
        for number, item in enumerate(self.objects.nodes):
            passed = resource_of(bound[number].node) if number in bound else None
            if item.HasField("variable"):
                attributes = self.counterparts[number].attributes if number in self.counterparts else ()
                keyed = [each for attribute in attributes for each in by_key.get(attribute.checkpoint_key, ())]
                found = [passed] if passed in keyed or not keyed else keyed
            elif item.HasField("resource") and (created := self._created_by(number)) is not None:
                # A table without a shared name goes by its node's name, which TensorFlow changes at the top level.
                found = [resource_of(created), passed][:: 1 if created.attrs.get("shared_name") else -1]
            else:
                continue
            if (known := next((each for each in found if each in handles), None)) is not None:
                resources[number] = known
        return resources

    def _created_by(self, number: int) -> Node | None:
        creator, library = children(self.objects, number).get("_create_resource"), self.graph.library
        traces = [] if creator is None else [name for name in traces_of(self.objects.nodes[creator]) if name in library]
        bodies = (
            library[name].body for name in (*traces, *library.used_by(n for t in traces for n in library[t].body))
        )
        return next((node for body in bodies for node in body if resource_of(node)), None)

    def initializes(self, setup: Setup, gone: Container[int] = ()) -> bool:
        """Whether loading the objects, less those that are `gone`, sets up these resources already."""
        is_set_up = {each: any(n not in gone for n in self._initializers.get(each, ())) for each in setup.resources}
        tables = [done for resource, done in is_set_up.items() if not resource.is_variable]
        return all(tables) if tables else any(is_set_up.values())

    def unfilled_tables(self) -> list[Node]:
        """Return the static tables that have an object, and that the init op fills but no object does."""
        filled, handles = resources_used(self.graph, ancestors(main_ops(self.graph))), top_level_resources(self.graph)
        tables = (each for each in dict.fromkeys(self.resources.values()) if handles[each].op in STATIC_TABLES)
        return [handles[table] for table in tables if table in filled and table not in self._initializers]

    @cached_property
    def _initializers(self) -> dict[Resource, list[int]]:
        objects, initializers = self.objects, dict[Resource, list[int]]()
        for number in reachable_objects(objects):
            function = (
                children(objects, number).get("_initialize") if objects.nodes[number].HasField("resource") else None
            )
            for bound in () if function is None else needs_of(objects, function):
                if bound in self.resources:
                    initializers.setdefault(self.resources[bound], []).append(number)
        return initializers

    def serves_the_same(self, key: str) -> bool | None:
        """Whether the object graph's signature of this key computes what the model's does. None if that is unknown."""
        number, signature = signature_objects(self.objects).get(key), SignatureTensors(self.graph, key)
        if number is None:
            return False
        saved = self.objects.nodes[number].bare_concrete_function
        trace = saved.concrete_function_name
        if trace not in self.graph.library or trace not in self.objects.concrete_functions:
            return False
        inputs, outputs = (
            {name: find_output(self.graph, text) for name, text in side.items()}
            for side in (signature.inputs, signature.outputs)
        )
        bound = [self._of_object(each) for each in bound_inputs(self.objects, trace)]
        if None in (*bound, *inputs.values(), *outputs.values()):
            return None
        keywords = dict(zip(map(python_name, keywords_of(signature)), inputs.values()))
        taken = list(map(python_name, saved.argument_keywords))
        returned = self.objects.concrete_functions[trace].output_signature.dict_value.fields
        if set(taken) != keywords.keys() or set(returned) != set(signature.definition.outputs):
            return False
        fed = {tensor: fingerprint("input", keyword) for keyword, tensor in reversed(keywords.items()) if tensor}
        arguments = (
            *(fed[tensor] for name in taken if (tensor := keywords[name])),
            *filter(None, bound),
        )
        served = self._fingerprints.of(list(filter(None, outputs.values())), self._leaves | fed)
        return self._fingerprints.of_call(trace, arguments) == served

    @cached_property
    def _leaves(self) -> dict[Output, bytes]:
        handles = {Output(node): fingerprint(resource) for node in self.graph if (resource := resource_of(node))}
        return handles | {tensor: fingerprint("asset", name) for tensor, name in asset_reads(self.graph).items()}

    def _of_object(self, number: int) -> bytes | None:
        if number in self.resources:
            return fingerprint(self.resources[number])
        item = self.objects.nodes[number] if 0 <= number < len(self.objects.nodes) else proto.SavedObject()
        if item.HasField("asset") and not self._why_unloadable(number):
            assert self.graph.meta is not None
            return fingerprint("asset", self.graph.meta.asset_file_def[item.asset.asset_file_def_index].filename)
        constant = self.graph.get(item.constant.operation) if item.HasField("constant") else None
        return None if constant is None else self._fingerprints.of([Output(constant)]).results[0]

    def unloadable(self) -> Iterator[tuple[int, str]]:
        """Yield each object that `tf.saved_model.load` would fail on, with the reason."""
        for number in reachable_objects(self.objects):
            if reason := self._why_unloadable(number):
                yield number, reason

    def _why_unloadable(self, number: int) -> str | None:
        item, graph = self.objects.nodes[number], self.graph
        assert graph.meta is not None
        if absent := [name for name in traces_of(item) if name not in graph.library]:
            return f"its function {absent[0]!r} is not in the library"
        if item.HasField("constant") and getattr(graph.get(item.constant.operation), "op", None) != "Const":
            return f"its constant {item.constant.operation!r} is no Const node"
        if item.HasField("asset") and not 0 <= item.asset.asset_file_def_index < len(graph.meta.asset_file_def):
            return "its asset is not listed"
        if self._weights is None:
            return None
        checkpoint = self._weights.checkpoint
        attributes = self.counterparts[number].attributes if number in self.counterparts else ()
        if item.HasField("variable"):
            entry = next((checkpoint.entries.get(attribute.checkpoint_key) for attribute in attributes), None)
            if entry is None or entry.dtype is not dtypes.from_enum(item.variable.dtype):
                return f"the checkpoint has no value for the variable {item.variable.name!r}"
        elif item.saveable_objects and not all(
            any(attribute.checkpoint_key + end in checkpoint for end in _KEY_SUFFIXES) for attribute in attributes
        ):
            return "the checkpoint has no value for it"
        return None


def keywords_of(signature: SignatureTensors) -> list[str]:
    """Return the keyword for each of `signature.inputs` in Python, where a composite tensor comes in its parts."""
    keywords = []
    for name in signature.inputs:
        key, _, part = name.rpartition("/")
        is_part = name not in signature.definition.inputs
        keywords.append(name if not is_part else f"{key}_component_{part}" if part.isdigit() else f"{key}_{part}")
    return keywords


def python_name(key: str) -> str:
    """Return the parameter that TensorFlow makes of a key. For a keyword it has none, and looks for the key itself."""
    name = "".join(character if character.isalnum() else "_" for character in key)
    return name if name[:1].isalpha() and not iskeyword(name) else f"arg_{name}"
