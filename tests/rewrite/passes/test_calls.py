from graphtool import optimize
from tests.builders import parse_graph

CUSTOM = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "flag" op: "Placeholder" attr { key: "dtype" value { type: DT_BOOL } } }
node { name: "direct" op: "custom" input: "x" }
node { name: "y" op: "StatelessIf" input: "flag" input: "direct" attr { key: "Tcond" value { type: DT_BOOL } }
       attr { key: "Tin" value { list { type: DT_FLOAT } } } attr { key: "Tout" value { list { type: DT_FLOAT } } }
       attr { key: "then_branch" value { func { name: "branch" } } }
       attr { key: "else_branch" value { func { name: "branch" } } } }
library {
  function { signature { name: "custom" input_arg { name: "a" type: DT_FLOAT } output_arg { name: "r" type: DT_FLOAT } }
             node_def { name: "acme" op: "AcmeOp" input: "a" } ret { key: "r" value: "acme:second:0" } }
  function { signature { name: "branch" input_arg { name: "a" type: DT_FLOAT } output_arg { name: "r" type: DT_FLOAT } }
             node_def { name: "call" op: "custom" input: "a" } ret { key: "r" value: "call:r:0" } }
}
"""


def test_the_port_of_an_unknown_op_is_never_guessed():
    small = optimize(parse_graph(CUSTOM), "y")
    assert small["direct"].op == "custom"
    assert parse_graph(CUSTOM).to_networkx(inline=True).nodes["direct"]["op"] == "custom"
    branch = small.library.definition("branch")
    assert "call/acme:second:0" in [*branch.ret.values(), *(name for node in branch.node_def for name in node.input)]
