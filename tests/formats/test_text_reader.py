"""Our text reader against protobuf's own parser."""

import random
import re

import pytest
from google.protobuf import text_encoding, text_format
from hypothesis import given
from hypothesis import strategies as st

from graphtool import FileError, proto
from graphtool.formats.textual import print_text, text_to_binary
from graphtool.system.progress import on_progress
from tests.fuzzing import rounds
from tests.stored_models import MODELS

EVERYTHING = r"""
# A comment with { and "
meta_info_def < tags: ['a', "b"] tags: []
  any_info { [type.googleapis.com/tensorflow.AssetFileDef] { filename: "f" tensor_info {} } }
  stripped_default_attrs: t >;
graph_def: {
  node: [{ name: "a#" 'b' # between
           "c"; op: "}", input: ["x:1", '^y'] }, < name: "caf\303\251 é" >]
  node{name:"n"attr{key:"k"value{list{i:[0x1F,-017,0,-9223372036854775808]b:[true,False,1,f]
    f:[1,-0.0,.5,1e-3f,-inf,Infinity,nan,1e40,0.1]type:[DT_FLOAT,3,999]s:"\0\1x\377\x4\x41\a\b\f\v\\x1\'\""}}}
    attr # here too
    { value { i: 0 } key: "zero" } attr { key: "twice" value { s: "" } } attr { key: "twice" value { b: false } }
    attr { key: "t" value { tensor { uint64_val: 18446744073709551615 double_val: 0.1 int_val: -1 tensor_shape {} } } }
  }
  versions { producer: 0 producer: 27 }
  debug_info { frames_by_id { key: 18446744073709551615 value { line: 0 } } }
}
object_graph_def { concrete_functions { key: "f" value { output_signature { int64_value: -3 } } } }
"""
WORDS = [
    "{",
    "}",
    "<",
    ">",
    "[",
    "]",
    ",",
    ";",
    ":",
    '"',
    "#",
    "\n",
    " ",
    "1",
    "1.5",
    "true",
    "node",
    "name: 'x'",
    "i: 1",
]


def plain(text, kind=proto.MetaGraphDef):
    return text_format.Parse(text, kind(), descriptor_pool=proto.POOL).SerializeToString(deterministic=True)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_whole_syntax(newline):
    text = EVERYTHING.replace("\n", newline)
    assert text_to_binary(text, proto.MetaGraphDef) == plain(text)


@pytest.mark.parametrize("style", [{}, {"as_one_line": True, "pointy_brackets": True, "as_utf8": True}])
@pytest.mark.parametrize(
    ("file", "kind"), [("lookup/saved_model.pb", "SavedModel"), ("ref/model.meta", "MetaGraphDef")]
)
def test_real_models_in_any_style(file, kind, style):
    message = getattr(proto, kind).FromString((MODELS / file).read_bytes())
    message.DiscardUnknownFields()
    text = text_format.MessageToString(message, use_short_repeated_primitives=bool(style), **style)
    assert text_to_binary(text, type(message)) == message.SerializeToString(deterministic=True)


def test_printing_gives_protobufs_own_text():
    message = proto.MetaGraphDef.FromString(plain(EVERYTHING) + (MODELS / "functional/model.meta").read_bytes())
    assert print_text(message).decode() == text_format.MessageToString(
        message, as_utf8=False, descriptor_pool=proto.POOL
    )


@given(st.binary())
def test_any_bytes_survive_their_escapes(content):
    text = f's: "{text_encoding.CEscape(content, as_utf8=False)}"'
    assert proto.AttrValue.FromString(text_to_binary(text, proto.AttrValue)).s == content


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (r's: "\?"', {"s": b"?"}),
        ("i: - 5", {"i": -5}),
        ("f: 1.5F", {"f": 1.5}),
        (r's: "\u00e9\U0001F600"', {"s": "é😀".encode()}),
    ],
)
def test_syntax_that_protobufs_python_parser_does_not_always_read(text, value):
    assert text_to_binary(text, proto.AttrValue) == proto.AttrValue(**value).SerializeToString()


def test_mutated_text_is_read_or_refused_as_protobuf_does():
    # Protobuf's releases disagree on what a type URL may hold, so that part stays out.
    tokens = re.findall(r"""("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[\w.+-]+|\s+|.)""", re.sub(r"\[type.*", "}", EVERYTHING))
    outcomes = set()
    for seed in rounds(400):
        chance, mutated = random.Random(seed), list(tokens)
        position = chance.randrange(len(mutated))
        mutated[position : position + chance.randrange(3)] = chance.choice([[], [f" {chance.choice(WORDS)} "]])
        text = "".join(mutated)
        try:
            expected = plain(text)
        except (text_format.ParseError, ValueError):
            with pytest.raises(FileError):
                text_to_binary(text, proto.MetaGraphDef)
            outcomes.add("refused")
        else:
            assert text_to_binary(text, proto.MetaGraphDef) == expected, seed
            outcomes.add("read")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize(
    ("mistake", "says"),
    [
        ('inptu: "x" }', "did you mean 'input'"),
        ('op: "B" }', "room for one 'op'"),
        ("attr { value { i: 1 f: 2 } } }", "room for one value"),
        ("attr { value { type: DT_FLOAT32 } } }", "did you mean 'DT_FLOAT'"),
        ("attr { value { i: 9223372036854775808 } } }", "takes a 64-bit integer"),
        ("attr { value { i: 1.5 } } }", "takes a 64-bit integer"),
        ("attr { value { i-1 } } }", "unexpected 'i-1"),
        ("name: x }", "takes a quoted string"),
        (r'name: "\377" }', "UTF-8"),
        ("name: “x” }", 'written as name: "text"'),
        ('name: ["x"] }', "not a list"),
        ('input: ["a" , ] }', "unexpected"),
        ("// a note\n}", "a comment starts with #"),
        ("<<<<<<< HEAD\n}", "merge conflict"),
        ('name: "x" >', "unexpected '>'"),
        ('name: "x"\n', "cut short"),
        ('name: "x', "cut short"),
    ],
)
def test_a_mistake_is_named_with_its_line(mistake, says):
    with pytest.raises(FileError, match=re.escape(says)) as caught:
        text_to_binary(f'node {{\n  op: "A"\n  {mistake}', proto.GraphDef)
    assert (caught.value.code, caught.value.diagnostics[0].location.line) == ("syntax-error", 3)


def test_a_long_text_reports_progress():
    reports = []
    text = "".join(f'node {{ name: "n{number}" }}' for number in range(5000))
    with on_progress(lambda *report: reports.append(report)):
        text_to_binary(text, proto.GraphDef)
    assert 0 < reports[0][1] < reports[1][1] < reports[1][2] == len(text)
