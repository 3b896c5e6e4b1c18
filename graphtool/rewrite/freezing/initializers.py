"""The initializers of a frozen graph: which are kept, the op that runs them, and the assets that they read."""

import os
from collections.abc import Collection
from pathlib import Path

from graphtool import proto
from graphtool.graph.graph import Graph
from graphtool.graph.meta.collections import MAIN_OP_KEY
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.inference.engine import Inference
from graphtool.model import initializers
from graphtool.model.assets import asset_paths, asset_tensors
from graphtool.model.resources import Resource, resource_of, resources_used
from graphtool.opdefs.attrs import NO_ATTRS
from graphtool.ops.traits import ASSIGNMENTS, FILE_INITIALIZERS
from graphtool.rewrite.constants import constant_attrs
from graphtool.rewrite.freezing.updates import silence
from graphtool.rewrite.freezing.values import table_contents
from graphtool.runtime.session import Session
from graphtool.tensors import dtypes
from graphtool.tensors.arrays import boxed


class Initializers:
    """Those of a model's initializers that the `needed` nodes depend on.

    One that assigns a variable is not kept: its value, in `assignments`, becomes the variable's constant.
    """

    def __init__(self, model: Graph, needed: Collection[Node]) -> None:
        self._model = model
        self._assets = asset_paths(model)
        used = resources_used(model, needed)
        setups = initializers.independent_setups(model, initializers.all_initializers(model))
        ops = [op for setup in setups if not setup.resources.isdisjoint(used) for op in setup.ops]
        self._assigning = {node: target for node in ancestors(ops) if (target := _assigned_variable(node))}
        self.assignments: dict[Resource, Output] = {key: node.inputs[1] for node, key in self._assigning.items()}
        self.kept = [op for op in ops if op not in self._assigning]

    def adapt(self, draft: Graph) -> list[Node]:
        """Give the assets their paths and silence the assignments in a copy of the model. Return the kept ops there."""
        for asset, path in self._assets.items():
            if node := draft.get(asset.node.name):
                attrs = constant_attrs(boxed(os.fsencode(path)), dtypes.string)
                draft.update_node(node, op="Const", inputs=[], attrs=attrs)
        for node in filter(None, (draft.get(assignment.name) for assignment in self._assigning)):
            silence(node)
        return [draft[op.name] for op in self.kept]

    def finish(self, draft: Graph, ops: list[Node], outputs: list[Node]) -> Node | None:
        """Move the vocabularies into the graph, and return the one op that runs all of `ops`, if there are any."""
        for node in ancestors([*ops, *outputs]):
            if node.op in FILE_INITIALIZERS and any(map(self._asset_in, ancestors([node.inputs[1].node]))):
                self._embed_vocabulary(node)
        if not ops:
            return None
        for node in outputs:
            if node.op == "NoOp" and set(ops) <= set(initializers.ungrouped([node])):
                return node
        return draft.add_node(draft.unique_name(initializers.SETUP_OP), "NoOp", control_inputs=ops)

    def describe(self, frozen: Graph, setup: str | None) -> list[Path]:
        """Record the setup op and the remaining assets in the graph's MetaGraph, and return those assets."""
        assets = {node: path for node in frozen if (path := self._asset_in(node))}
        if setup is not None:
            frozen.meta = frozen.meta or proto.MetaGraphDef()
            frozen.meta.collection_def[MAIN_OP_KEY].node_list.value.append(setup)
        names = {path: asset_tensors(self._model)[tensor] for tensor, path in self._assets.items()}
        if frozen.meta is not None and assets:
            for node, path in assets.items():
                frozen.meta.asset_file_def.add(filename=names[path], tensor_info={"name": Output(node).name})
            frozen.contents = frozen.contents._replace(assets=self._model.contents.assets)
        return list(dict.fromkeys(assets.values()))

    def _asset_in(self, node: Node) -> Path | None:
        value = node.attrs.of_kind("value", "tensor") if node.op == "Const" and self._assets else None
        if value is None or value.dtype is not dtypes.string or value.shape != ():
            return None
        return next((path for path in self._assets.values() if os.fsencode(path) == value.array.item()), None)

    def _embed_vocabulary(self, node: Node) -> None:
        """Put a table's vocabulary file into the graph.

        A frozen graph travels alone, so the table is filled once here, and then from constants.
        """
        draft, handle, version = node.graph, node.inputs[0], "V2" if node.op.endswith("V2") else ""
        contents = Inference(draft).fact(handle).handle
        if contents is None or len(contents) != 2:
            return
        key_type, value_type = (content.dtype for content in contents)
        attrs = {"Tkeys": key_type, "Tvalues": value_type}
        export = draft.add_node(draft.unique_name("export"), f"LookupTableExport{version}", [handle], attrs, [node])
        with Session(draft) as session:
            for path in self._assets.values():
                session.allow_reading(path)
            keys, values = session.run(export.outputs)
        draft.remove_nodes([export])
        inputs = [handle, *table_contents(node, {"keys": (keys, key_type), "values": (values, value_type)})]
        types = NO_ATTRS.updated({"Tin": key_type, "Tout": value_type})
        # Not InitializeTable, which does the same but which TensorFlow Lite cannot convert.
        draft.update_node(node, op=f"LookupTableImport{version}", inputs=inputs, attrs=types)


def _assigned_variable(node: Node) -> Resource | None:
    return resource_of(node.inputs[0].node) if node.op in ASSIGNMENTS and len(node.inputs) == 2 else None
