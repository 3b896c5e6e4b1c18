"""The library's advice in the command's words.

A hint in the library names an argument as `name=` or `name=value`, and a function with one as `function(name=...)`, in
backticks. Here each becomes the option that a user of the command would type.
"""

import re

from graphtool.diagnostics import Diagnostic

# An argument that is not listed has the option of its own name.
OPTIONS = {
    "add_outputs=": "--add-output",
    "allow_ops=": "--allow-op",
    "columns=": "--column",
    "deny_ops=": "--deny-op",
    "drop_signatures=": "--drop-signature",
    "feeds=": "--feed",
    "fetches=": "--fetch",
    "input_map=": "--map",
    "inputs=": "--input",
    "out=": "-o",
    "outputs=": "--output",
    "passes=": "--pass",
    "random_feeds=": "--feeds FILE.npz, or try --random-feeds",
    "register_op": "--ops",
    "shapes=": "--set-shape",
    "tensor_limit": "--max-tensor-size",
    "variables=": "--set-variable",
    "write_baseline": "--write-baseline",
}
COMMANDS = {
    "add_signature": "graphtool convert --input --output",
    "edited(assets=...)": "graphtool edit --asset FILE",
    "edited(clear_devices=True)": "graphtool edit --clear-devices",
    "edited(consumer=...)": "graphtool edit --target",
    "edited(dtypes=...)": "graphtool edit --set-dtype",
    "edited(fix=...)": "graphtool edit --fix",
    "edited(rename=...)": "graphtool edit --rename",
    "edited(rename_keys=...)": "graphtool edit --rename-key",
    "edited(shapes=...)": "graphtool edit --set-shape",
    "edited(swap=...)": "graphtool edit --swap",
    "extract(inputs=...)": "graphtool extract --input",
    "freeze(state_as_io=True)": "graphtool freeze --state-as-io",
    "ImportOptions(producer_ops=...)": "import --producer-ops",
    "inspection.describe_node": "graphtool inspect --node",
    "keep_only_signature": "graphtool convert --signature KEY",
    "optimize(passes=['inline-calls'])": "graphtool optimize --pass inline-calls",
    "optimize(passes=['raise-control-flow'])": "graphtool optimize --pass raise-control-flow",
    "rename_checkpoint(drops=...)": "graphtool checkpoint rename --drop",
    "run(timeout=...)": "graphtool run --timeout",
    "save(graph, 'FILE.graphml')": "graphtool convert -o FILE.graphml",
    "use_checkpoint": "graphtool convert --checkpoint",
}


def with_flags(finding: Diagnostic) -> Diagnostic:
    return finding._replace(message=respelled(finding.message), hint=finding.hint and respelled(finding.hint))


def respelled(text: str) -> str:
    return re.sub(r"`([^`]*)`", _option, text) if "`" in text else text


def _option(quoted: re.Match[str]) -> str:
    term = quoted[1]
    if term in COMMANDS:
        return f"`{COMMANDS[term]}`"
    if (argument := re.fullmatch(r"([a-z_]+)=(True|\d+|['({].*)?", term)) is None:
        return OPTIONS.get(term, quoted[0])
    option = OPTIONS.get(f"{argument[1]}=", "--" + argument[1].replace("_", "-"))
    if argument[2] in (None, "True"):
        return option
    value = argument[2].replace("': '", "=").replace(", ", ",").strip("(){}'")
    return f"{option} {value}"
