"""A folder of exported models, each made once and checked against its description."""

import json
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import tensorflow as tf
from filelock import FileLock

from tools.differential.choices import Choices
from tools.differential.models.description import DEFAULT, Model, variables_of
from tools.differential.models.designs import design
from tools.differential.models.exporting import export, v1
from tools.differential.models.judging import Judge
from tools.differential.models.loaders import meta_graph
from tools.differential.sides import Difference

SAVES_AGAIN, CONVERTS = "saves again", "converts"


def is_meta(model: Model) -> bool:
    return model.kinds[0].startswith("meta")


def node_names(model: Model) -> tuple[dict[str, str], dict[str, str]]:
    """Return the inputs and outputs of an exported .meta file, which has no signature."""
    signature = model.signatures[DEFAULT]
    inputs = {key: layer.scope for key, layer in signature.inputs.items()}
    return inputs, {key: f"{layer.scope}/Identity" for key, layer in signature.outputs.items()}


def exported(number: int, pool: Path) -> Model:
    """Return the description of a model of the pool, which is exported first if it is not there."""
    model = design(number, pool)
    record = model.path.with_suffix(".json")
    if not record.exists():
        pool.mkdir(parents=True, exist_ok=True)
        with FileLock(model.path.with_suffix(".lock")):
            if not record.exists():
                unfinished = record.with_suffix(".part")
                unfinished.write_text(json.dumps(_export_and_check(design(number, pool), number)))
                unfinished.rename(record)
    model.abilities = set(json.loads(record.read_text()))
    return model


def _export_and_check(model: Model, number: int) -> list[str]:
    """Return what TensorFlow can do with the model besides serving it."""
    shutil.rmtree(model.path, ignore_errors=True)
    export(model, Choices(number // 2))
    with tempfile.TemporaryDirectory() as folder:
        if is_meta(model):
            _serve_meta(model, Path(folder, "model"))
        _require_names(model)
        judge, abilities = Judge(model, number), []
        judge.check_in_tensorflow()
        for ability, check in ((SAVES_AGAIN, judge.check_saving_again), (CONVERTS, judge.check_converting)):
            with suppress(Difference):
                check()
                abilities.append(ability)
    return abilities


def _serve_meta(model: Model, path: Path) -> None:
    """Have TensorFlow make a SavedModel of the .meta file, to stand in for it."""
    with tf.Graph().as_default() as graph, v1.Session() as session:
        saver = v1.train.import_meta_graph(str(model.path / "model.meta"))
        saver.restore(session, str(model.path / "model"))
        sides = ({key: graph.get_tensor_by_name(f"{x}:0") for key, x in side.items()} for side in node_names(model))
        signatures, builder = {DEFAULT: v1.saved_model.predict_signature_def(*sides)}, v1.saved_model.Builder(str(path))
        init_op = graph.get_operation_by_name("init_all_tables")
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, assets, main_op=init_op, saver=saver)
        builder.save()
    model.path = path


def _require_names(model: Model) -> None:
    """Commands are given these names, so that a refusal is graphtool's fault only if the file has them."""
    graph = meta_graph(model.path).graph_def
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    layers = model.layers()
    names = [*(x.name for x in layers if x.name), *(x.name for x in variables_of(layers) if not x.is_partitioned)]
    if absent := [name for name in names if not any(f"/{node.name}".endswith(f"/{name}") for node in nodes)]:
        raise Difference("the export lacks names", f"{model.path.name}: {absent}")
