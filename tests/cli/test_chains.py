"""One command's output is another's input."""

import json
from pathlib import Path

import numpy as np
import pytest

from graphtool import load, save
from tests.builders import add, constant
from tests.rewriting import starting
from tests.stored_models import as_saved_model
from tests.validate.models import dense, signature, with_meta


@pytest.fixture
def lookup(cli):
    graph = starting((None,), "int32")
    add(graph, "table", "HashTableV2", key_dtype="int32", value_dtype="int32")
    keys, values = constant(graph, "keys", [1, 2]).name, constant(graph, "values", [10, 20]).name
    add(graph, "fill", "InitializeTableV2", "table", keys, values, Tkey="int32", Tval="int32")
    add(graph, "y", "LookupTableFindV2", "table", "x", constant(graph, "none", -1).name, Tin="int32", Tout="int32")
    save(graph, "lookup.pb")


def result(cli, *arguments):
    cli("run", *arguments, "-o", "result.npz")
    (array,) = np.load("result.npz").values()
    return array.tolist()


def test_a_frozen_graph_with_a_table_is_served_with_the_table_filled(cli, lookup):
    cli("convert", "lookup.pb", "--input", "ids=x", "--output", "found=y", "-o", "served")
    assert result(cli, "served", "--feed", "ids=[2, 5]") == [20, -1]
    cli("convert", "served", "--input", "ids=x", "--output", "again=y", "--signature", "other", "-o", "twice")
    assert len(load("twice")) == len(load("served"))


def test_trial_runs_fill_the_tables_of_a_frozen_graph(cli, lookup):
    assert "0 errors, 0 warnings" in cli("validate", "lookup.pb", "--run").stdout
    cli("edit", "lookup.pb", "--fix", "values=[11, 21]", "--fix", "keys=[0, 1]", "-o", "other.pb")
    cli("diff", "lookup.pb", "lookup.pb", "--run")
    assert "differences in 1 result" in cli("diff", "lookup.pb", "other.pb", "--run", status=1).stdout


def test_a_saved_model_that_never_fills_its_table_is_found_and_mended(cli, lookup):
    save(with_meta(load("lookup.pb"), signature(stated="dtype: DT_INT32")), "served.meta")
    as_saved_model("served.meta", "served")
    assert "no init op fills it" in cli("validate", "served", status=1).stdout
    cli("repair", "served", "-o", "mended")
    cli("validate", "mended", "--run")


def test_unseeded_random_ops_hide_no_change_and_feign_none(cli):
    graph = starting()
    add(graph, "noise", "RandomUniform", constant(graph, "shape", [2]).name, dtype="float32")
    add(graph, "y", "Mul", "x", "noise")
    save(graph, "noisy.pb")
    cli("edit", "noisy.pb", "--rename", "noise=mask", "--check", "-o", "renamed.pb")
    assert "seed2" not in load("renamed.pb")["mask"].attrs
    cli("diff", "noisy.pb", "renamed.pb", "--run")
    assert "results-differ" in cli("edit", "noisy.pb", "--bypass", "y", "--check", "-o", "b.pb", status=1).stderr


def test_the_scope_of_an_import_can_be_removed_again(cli):
    save(dense(), "a.pb")
    cli("import", "a.pb", "-o", "b.pb")
    assert "import/=net/" in cli("edit", "b.pb", "--rename", "import=net", "-o", "c.pb", status=1).stderr
    cli("edit", "b.pb", "--rename", "import/=", "-o", "c.pb")
    cli("diff", "a.pb", "c.pb")
    assert "illegal-name" in cli("edit", "a.pb", "--rename", "y=", "-o", "d.pb", status=1).stderr


def test_a_signatures_key_leads_to_its_tensor(cli):
    save(dense(), "a.pb")
    cli("convert", "a.pb", "--input", "rows=x", "--output", "scores=y", "-o", "served")
    cli("freeze", "served", "--output", "scores", "-o", "b.pb")
    assert result(cli, "b.pb", "--feed", "x=[[1, 1]]") == [[4, 6]]


def test_one_json_file_feeds_every_command(cli):
    save(dense(), "a.pb")
    Path("feeds.json").write_text(json.dumps({"x": [[1, 1]]}), encoding="utf-16")
    assert result(cli, "a.pb", "--feeds", "feeds.json") == [[4, 6]]
    cli("edit", "a.pb", "--fix", "w=[[2, 3], [2, 3]]", "--check", "--feeds", "feeds.json", "-o", "b.pb")
    cli("diff", "a.pb", "b.pb", "--run", "--feeds", "feeds.json")
    cli("diff", "a.pb", "b.pb", "--run", status=1)


def test_files_of_arrays_are_taken_or_refused_by_their_kind(cli):
    save(dense(), "a.pb")
    np.save("x.npy", [[1.0, 1.0]])
    assert result(cli, "a.pb", "--feed", "x=@x.npy") == [[4, 6]]
    assert "--feed NAME=FILE.npy" in cli("run", "a.pb", "--feeds", "x.npy", status=2).stderr
    assert "writes an .npz" in cli("run", "a.pb", "--random-feeds", "-o", "out.json", status=2).stderr


def test_feeds_under_the_wrong_option_or_without_names_are_explained(cli):
    save(dense(), "a.pb")
    np.savez("unnamed.npz", [[1.0, 1.0]])
    assert "have no names" in cli("run", "a.pb", "--feeds", "unnamed.npz", status=2).stderr
    assert "goes with --feeds" in cli("run", "a.pb", "--feed", 'x={"x": [[1, 1]]}', status=1).stderr


def test_a_table_that_is_filled_through_an_inlined_call_survives_every_step(cli, lookup):
    graph = load("lookup.pb")
    handle = add(graph, "handle", "Identity", "table")
    graph.update_node(graph["fill"], inputs=[*handle.outputs, *graph["fill"].inputs[1:]])
    add(graph, "call", "Identity", "none", "^fill")
    add(graph, "init_all_tables", "NoOp", "^call")
    save(graph, "frozen.pb")
    cli("import", "frozen.pb", "-o", "joined.pb")
    cli("optimize", "joined.pb", "--output", "import/y", "--check", "-o", "small.pb")
    assert result(cli, "small.pb", "--feed", "import/x=[2]", "--setup", "import/init_all_tables") == [20]
    cli("convert", "small.pb", "--input", "ids=import/x", "--output", "found=import/y", "-o", "served")
    assert result(cli, "served", "--feed", "ids=[1]") == [10]


def test_an_imported_signature_takes_what_its_map_needs(cli):
    save(dense(), "a.pb")
    cli("convert", "a.pb", "--input", "rows=x", "--output", "scores=y", "-o", "served")
    cli("import", "served", "--into", "a.pb", "--map", "rows=y", "-o", "both")
    inputs = load("both").meta.signature_def["serving_default"].inputs
    assert {key: info.name for key, info in inputs.items()} == {"x": "x:0"}


def test_a_frozen_graph_is_compared_with_the_signature_that_it_came_from(cli):
    graph = dense()
    add(graph, "other", "Neg", "x")
    save(with_meta(graph, signature() + signature(outputs="other:0", key="second")), "served")
    cli("freeze", "served", "--signature", "serve", "-o", "frozen.pb")
    cli("diff", "served", "frozen.pb", "--run")
    cli("edit", "frozen.pb", "--fix", "w=[[0, 0], [0, 0]]", "-o", "zero.pb")
    cli("diff", "served", "zero.pb", "--run", status=1)
    cli("freeze", "served", "--signature", "serve", "-o", "one_signature")
    assert "removed result 'other'" in cli("diff", "served", "one_signature", "--run", status=1).stdout
