import pytest

from graphtool.diff import diff_signatures
from tests.builders import add, constant, placeholder
from tests.validate.models import dense, signature, with_meta


def served(graph=None, text=None):
    return with_meta(graph or dense(), text or signature())


def with_second_input(*, has_default):
    graph = dense()
    if has_default:
        add(graph, "bias", "PlaceholderWithDefault", constant(graph, "zero", 0.0).name, dtype="float32", shape=())
    else:
        placeholder(graph, "bias", ())
    graph.update_node(graph["y"], inputs=[add(graph, "sum", "Add", "product", "bias").outputs[0]])
    return graph


def renamed_inside():
    graph = dense()
    graph.rename({graph["y"]: "other"})
    return with_meta(graph, signature().replace("'y:0'", "'other:0'"))


CASES = {
    "other weights": (served(dense(weights=[[0.0, 0.0], [0.0, 0.0]])), []),
    "another tensor under the same key": (renamed_inside(), []),
    "wider input": (served(dense(shape=None)), [False]),
    "new output": (served(text=signature(outputs="y:0 product:0")), [False]),
    "new signature": (served(text=signature() + signature(key="more")), [False]),
    "optional input": (served(with_second_input(has_default=True), signature("x:0 bias:0")), [False]),
    "required input": (served(with_second_input(has_default=False), signature("x:0 bias:0")), [True]),
    "narrower input": (served(dense(shape=(1, 2))), [True, False]),
    "other output shape": (served(dense(weights=[[1.0], [2.0]])), [True]),
    "other dtype": (served(text=signature(stated="dtype: DT_DOUBLE")), [True, True]),
    "other output key": (served(text=signature(outputs="product:0")), [False, True]),
    "other signature key": (served(text=signature(key="x")), [True, False]),
    "no signatures": (dense(), [True]),
}


@pytest.mark.parametrize(("second", "breaking"), CASES.values(), ids=CASES)
def test_only_what_callers_cannot_survive_is_breaking(second, breaking):
    assert [change.is_breaking for change in diff_signatures(served(), second)] == breaking


def test_a_graph_without_signatures_is_called_by_name():
    longer = dense()
    add(longer, "scores", "Softmax", "y")
    placeholder(longer, "unrelated")
    assert [change.is_breaking for change in diff_signatures(dense(), longer)] == [False, False]
    assert any(change.is_breaking for change in diff_signatures(longer, dense()))
    assert [change.is_breaking for change in diff_signatures(dense(), with_second_input(has_default=False))] == [True]
