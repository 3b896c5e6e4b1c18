import numpy as np
import pytest
from google.protobuf import json_format

from graphtool import FileError, proto
from graphtool.formats.textual import json_to_binary, parse_json, print_json

LIMITS = np.finfo(np.float32)


def holding(number):
    tensor = {"float_val": [number], "scomplex_val": [number, 1], "double_val": [3.4028235e38]}
    attrs = {"one": {"f": number}, "many": {"list": {"f": [0, number]}}, "value": {"tensor": tensor}}
    return proto.MetaGraphDef(
        graph_def={"node": [{"name": "3.4028235e+38", "attr": attrs}]},
        saver_def={"keep_checkpoint_every_n_hours": number},
        collection_def={"numbers": {"float_list": {"value": [number]}}},
    )


def read(text):
    return proto.MetaGraphDef.FromString(json_to_binary(parse_json(text), proto.MetaGraphDef))


@pytest.mark.parametrize("number", [LIMITS.max, LIMITS.min, LIMITS.tiny, LIMITS.smallest_subnormal, -np.inf, 3e38])
def test_extreme_floats_survive_json(number):
    message = holding(float(number))
    ours = print_json(message).decode()
    assert read(ours) == message
    assert json_format.Parse(ours, proto.MetaGraphDef()) == message
    for snake_case in (False, True):
        assert read(json_format.MessageToJson(message, preserving_proto_field_name=snake_case)) == message


def test_a_number_that_no_float_holds_is_refused():
    with pytest.raises(FileError, match="too large"):
        read('{"saverDef": {"keepCheckpointEveryNHours": 3.403e38}}')
