"""Each public function, given one argument of a wrong kind, works or raises one of our own errors."""

import inspect
import pickle
from contextlib import AbstractContextManager
from contextvars import copy_context
from pathlib import Path

import networkx
import pytest

import graphtool as gt
from graphtool import proto
from tests.stored_models import MODELS

PRODUCT = Path(__file__).parent.parent / "samples/models/product.pbtxt"
PREFIX = MODELS / "flow/variables/variables"
CONSTRUCTORS = [
    "Session",
    "Variable",
    "TensorArray",
    "TensorSpec",
    "TensorShape",
    "Normal",
    "Bernoulli",
    "Uniform",
    "Categorical",
]
PUBLIC = {
    f"{module.__name__}.{name}": value
    for module in (gt, gt.validate, gt.diff, gt.saved_model, gt.query, gt.matching)
    for name in module.__all__
    if inspect.isfunction(value := getattr(module, name)) or name in CONSTRUCTORS
}


def anything(*_args, **_keywords):
    return None


def wrong_values():
    return [
        object(),
        1.5,
        3,
        None,
        "word",
        b"word",
        [anything],
        {3: anything},
        anything,
        networkx.MultiDiGraph([(1, 2)]),
    ]


def right_values():
    """Arguments that work, by the name of the parameter. Any other that is required gets a string."""
    return {
        **dict.fromkeys(("graph", "first", "second", "graph_def"), gt.load(PRODUCT)),
        **dict.fromkeys(("x", "value", "input", "initial_value", "loc", "scale", "logits"), 1.0),
        **dict.fromkeys(("true_fn", "false_fn", "cond", "callback_fn"), lambda *_, **__: False),
        **dict.fromkeys(("body", "fn", "func"), lambda x: x),
        **dict.fromkeys(("size", "seed", "max_bytes"), 100),
        "outputs": ["z"],
        "source": "x",
        "target": "z",
        "pattern": "*",
        "org_instance": "z:0",
        "dtype": gt.float32,
        "shape": None,
        "dims": None,
        "pred": True,
        "path": "graph.pb",
        "paths": ["."],
        "ckpt_dir_or_file": PREFIX,
        "tensors": {"word": 1},
        "obj": gt.Module(),
        "loop_vars": [0],
        "elems": gt.constant([1.0]),
        "op_type_name": "NoOp",
        "control_inputs": [],
        "definition": proto.OpDef(name="NoOp"),
        "device_name": "/cpu:0",
        "op": None,
    }


def call_with(function, name, wrong):
    parameters, right = inspect.signature(function).parameters, right_values()
    needed = {
        key for key, each in parameters.items() if each.default is each.empty or key in ("graph", "size", "logits")
    }
    arguments = {key: right.get(key, "word") for key in parameters if key in needed} | {name: wrong}
    kinds = {key: parameters[key].kind for key in arguments}
    positional = [arguments[key] for key, kind in kinds.items() if kind is inspect.Parameter.POSITIONAL_ONLY]
    positional += [wrong] * (kinds[name] is inspect.Parameter.VAR_POSITIONAL)
    by_keyword = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    result = function(*positional, **{key: arguments[key] for key, kind in kinds.items() if kind in by_keyword})
    if isinstance(result, AbstractContextManager) and not isinstance(result, Path):
        with result:
            gt.constant([1.0, 2.0]) + 1


@pytest.mark.parametrize("title", PUBLIC)
def test_a_wrong_argument_gets_our_own_error(title, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gt.save(gt.load(PRODUCT), "graph.pb")
    foreign = {}
    for name in inspect.signature(PUBLIC[title]).parameters:
        for wrong in wrong_values():
            try:
                with gt.Graph().as_default():
                    copy_context().run(call_with, PUBLIC[title], name, wrong)  # An op callback stays in it.
            except gt.GraphToolError:
                pass
            except Exception as error:
                foreign[name, type(wrong).__name__] = repr(error)
    assert foreign == {}


def test_the_error_names_the_argument_and_what_it_needs(tmp_path):
    with pytest.raises(gt.UsageError, match=r"register_kernel\(\) needs a string for 'ops', but that holds .* list"):
        gt.register_kernel(["Relu"])
    with pytest.raises(gt.UsageError, match=r"(?s)is no rule.*pattern_rule"):
        gt.optimize(gt.load(PRODUCT), ["z"], passes=[object()])
    with pytest.raises(TypeError, match=r"(?s)needs a Graph.* for 'graph', but that is .* str.*graphtool.load"):
        gt.save(str(PRODUCT), tmp_path / "out.pb")


def test_a_mistake_in_a_callback_is_not_blamed_on_the_arguments():
    with pytest.raises(AttributeError, match="absent"):
        gt.while_loop(lambda i: i.absent, lambda i: i, [0])


def test_public_functions_go_to_other_processes():
    assert pickle.loads(pickle.dumps(gt.load)) is gt.load
