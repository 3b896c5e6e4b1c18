"""A rewrite rule of your own: replace every Relu6 in a model, for a runtime that lacks the op.

python samples/plugins/replace_relu6.py saved_model/ without_relu6/
"""

import sys

import graphtool
from graphtool.matching import Match
from graphtool.rewrite import Become, Walk, check_rewrite, pattern_rule, rewrite_with_report


@pattern_rule("replaced Relu6", "Relu6(x=*)")
def replace_relu6(match: Match, walk: Walk) -> Become:
    """Relu6(x) is Minimum(Relu(x), 6)."""
    node, x = match.root, match.captures["x"]
    dtype = x.dtype.base
    positive = walk.add(node, "Relu", "Relu", [x], {"T": dtype}, node.control_inputs)
    return Become("Minimum", [positive, walk.constant(node, "six", 6, dtype)], {"T": dtype})


def main(source: str, destination: str) -> None:
    outcome = rewrite_with_report(graphtool.load(source), [replace_relu6])
    check_rewrite(outcome)  # It raises if a result has changed.
    for warning in (*outcome.warnings, *graphtool.save(outcome.graph, destination)):
        print(warning, file=sys.stderr)
    print(f"Replaced {len(outcome.changes.get(replace_relu6.change, []))} Relu6; wrote {destination}")


if __name__ == "__main__":
    main(*sys.argv[1:])
