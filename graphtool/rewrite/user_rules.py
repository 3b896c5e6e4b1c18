"""Applying rules that users have written, which are not trusted to be right."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from graphtool.diagnostics import Diagnostic, GraphError, UsageError, did_you_mean, listing
from graphtool.graph.graph import Graph
from graphtool.graph.node import Node, Output
from graphtool.graph.traversal import ancestors
from graphtool.model.object_graph.traces import traces_kept_true
from graphtool.model.results import results_of
from graphtool.model.signatures import served_nodes
from graphtool.opdefs.registry import op_names
from graphtool.rewrite.draft import Draft
from graphtool.rewrite.driver import apply_rules
from graphtool.rewrite.interface import follow_changes
from graphtool.rewrite.keeping import Elements, keep_everything, keep_outputs, keep_setup, names_of
from graphtool.rewrite.outcome import Rewritten
from graphtool.rewrite.rules import Become, Forward, Proposal, Reroute, Rule, listed
from graphtool.rewrite.walk import Walk
from graphtool.system.collector import collector_paused
from graphtool.system.user_code import blamed_on

_MOST_CHANGES_OF_A_NODE = 32


def rewrite(graph: Graph, rules: Iterable[Rule] | Rule, *, keep: Elements = ()) -> Graph:
    """Return a copy of the model with the rules applied once to each node, in every function too.

    Nothing is pruned but what a rule leaves unread. The signatures' tensors, the nodes that nothing reads and those in
    `keep` keep their names. What only saves, restores or initializes is left alone. Raises UsageError for a rule that
    fails or proposes what cannot be, and GraphError if a valid graph would become invalid.

        @pattern_rule("replaced Relu6", "Relu6(*)")
        def relu6_to_relu(match, walk):
            return as_op(match.root, "Relu")

        save(rewrite(load("model/"), [relu6_to_relu]), "unclipped/")
    """
    return rewrite_with_report(graph, rules, keep=keep).graph


@collector_paused()
def rewrite_with_report(graph: Graph, rules: Iterable[Rule] | Rule, *, keep: Elements = ()) -> Rewritten:
    """Do as `rewrite` does, and also tell which nodes each rule changed."""
    rules = listed(rules)
    kept = names_of(graph, keep)
    draft = Draft(graph)
    if kept:
        keep_outputs(draft, kept)
        draft.outputs = []  # A check is still of the whole model.
    in_use = [*draft.kept, *(served_nodes(draft.graph) or results_of(draft.graph))]
    keep_everything(draft)
    keep_setup(draft, ancestors(in_use))
    apply_user_rules(draft, rules)
    with rules_named(draft, rules):
        return draft.finish()


def apply_user_rules(draft: Draft, rules: Sequence[Rule]) -> bool:
    """Walk once, so that a rule whose result matches again does not fire again. Return whether anything changed.

    Nobody vouches that a rule treats all traces of a model alike, so saving finds out which of them still agree.
    """
    changed: Counter[Node] = Counter()
    readers: list[Node] = []
    checked = [_checked(each, draft.graph, changed, readers) for each in rules]
    _refuse_templates(draft, checked)
    library = draft.graph.library
    for_setup = set(library.used_by(draft.setup))
    for_setup -= set(library.used_by(node for node in draft.graph if node not in draft.setup))
    if not apply_rules(draft, checked, [body for body in draft.bodies() if body.function_name not in for_setup]):
        return False
    with rules_named(draft, rules), traces_kept_true(draft.graph):  # Recorded shapes change no result.
        follow_changes(draft, [node for node in dict.fromkeys([*changed, *readers]) if node in node.graph])
    return True


@contextmanager
def rules_named(draft: Draft, rules: Sequence[Rule]) -> Iterator[None]:
    """Have the block's refusal of a result say which of these rules made it."""
    try:
        yield
    except GraphError as error:
        if fired := listing(dict.fromkeys(each.change for each in rules if each.change in draft.changes)):
            error.diagnostics += (Diagnostic("invalid-result", f"the rules that changed the graph: {fired}"),)
        raise


def _checked(rule: Rule, graph: Graph, changed: Counter[Node], readers: list[Node]) -> Rule:
    """Return the rule with its failures and unsound proposals raised as errors that name it."""
    if not (isinstance(rule, Rule) and isinstance(rule.change, str) and rule.change):
        hint = 'make one with @graphtool.rewrite.pattern_rule("what it did", "Pattern(*)")'
        raise UsageError("bad-plugin", f"{getattr(rule, '__name__', rule)!r:.200} is no rule", hint=hint)
    title = f"the rule {rule.change!r}"
    ops = None if rule.ops is None else {rule.ops} if isinstance(rule.ops, str) else set(rule.ops)
    for op in ops or ():  # A misspelt op would change nothing, in silence.
        if graph.library.find_spec(op) is None:
            message = f"{title} is for the op {op!r}, which is not registered"
            raise UsageError("bad-plugin", message, hint=did_you_mean(str(op), op_names()))

    def propose(node: Node, walk: Walk) -> Proposal | None:
        try:
            with blamed_on(title):
                proposal = rule.propose(node, walk)
                fault = None if proposal is None else _fault_of(proposal, node, walk)
        except UsageError as error:
            raise error.at(node.location) from error.__cause__
        if proposal is not None and fault is None:
            changed[node] += 1
            readers.extend(() if isinstance(proposal, Become) else _replacements(proposal))
            if changed[node] > _MOST_CHANGES_OF_A_NODE:
                fault = "keeps changing this node: does another rule undo it?"
        if fault is not None:
            raise UsageError("plugin-failed", f"{title} {fault}", node.location)
        return proposal

    return Rule(rule.change, ops, propose)


def _replacements(proposal: Forward | Reroute) -> Iterator[Node]:
    return (
        tensor.node for tensor in (proposal.tensors if isinstance(proposal, Forward) else proposal.tensors.values())
    )


def _fault_of(proposal: object, node: Node, walk: Walk) -> str | None:
    """Return what is wrong with a proposal, as the rest of a sentence about its rule."""
    if isinstance(proposal, Reroute):
        tensors, waits = [*proposal.tensors, *proposal.tensors.values()], proposal.awaited or ()
    elif isinstance(proposal, Forward | Become):
        tensors, waits = proposal.inputs if isinstance(proposal, Become) else proposal.tensors, proposal.waits  # type: ignore[assignment]
    else:
        return f"returned {proposal!r:.200}, but a rule returns None, Forward([tensor]) or Become(op, inputs, attrs)"
    for items, kind in ((tensors, Output), (waits, Node)):
        if not isinstance(items, Sequence) or not all(isinstance(each, kind) for each in items):
            return f"proposed {items!r:.200} where a list of {kind.__name__}s is needed"
    if foreign := [
        each.name for each in (*(tensor.node for tensor in tensors), *waits) if each.graph is not node.graph
    ]:
        return f"proposed {listing(foreign, 3)} of another graph or function; a rule works on a copy of the model"
    if isinstance(proposal, Reroute):
        return None
    if node in waits or any(tensor.node is node for tensor in tensors):
        return "proposed that the node depends on itself"
    given = [tensor.dtype.base for tensor in tensors]
    if isinstance(proposal, Become):
        if (spec := node.graph.library.find_spec(proposal.op)) is None:
            return f"proposed the op {proposal.op!r}, which is not registered"
        for attr in () if proposal.op in node.graph.library else proposal.attrs:
            if not (attr in spec.attr_kinds or attr in node.attrs or attr.startswith("_")):  # A default would apply.
                return f"proposed the attr {attr!r}, but {proposal.op} has only {listing(spec.attr_kinds)}"
        signature = spec.signature(walk.attrs_for(proposal.op, proposal.attrs))
        if (taken := [dtype.base for dtype in signature.input_dtypes]) != given:
            return f"proposed {proposal.op}, which takes ({_types(taken)}), but gave it ({_types(given)})"
        given = [dtype.base for dtype in signature.output_dtypes]
    elif not 0 < len(given) <= len(node.outputs):
        return f"proposed {len(given)} tensors for a node that has {len(node.outputs)}"
    needed = [tensor.dtype.base for tensor in node.outputs]
    if any(a is not b for a, b in zip(given, needed)) or any(map(walk.is_used, node.outputs[len(given) :])):
        return f"proposed outputs of ({_types(given)}) in place of ({_types(needed)})"
    return None


def _types(dtypes: Iterable[object]) -> str:
    return ", ".join(map(str, dtypes))


def _refuse_templates(draft: Draft, rules: Sequence[Rule]) -> None:
    """Refuse a rule that would have to work in a function that declares attrs.

    A function that declares attrs has no types for a rule to work with, and must not be passed over in silence.
    """
    library = draft.graph.library
    for name in library.used_by(node for node in draft.graph if node not in draft.setup):
        definition = library.definition(name)
        ops = {node.op for node in definition.node_def} if definition.signature.attr else set()
        for each in rules:
            if ops and (each.ops is None or not ops.isdisjoint(each.ops)):
                message = f"the rule {each.change!r} cannot work in function {name!r}, whose types its callers choose"
                raise GraphError("bad-call", message, hint='inline it first, with the pass "inline-calls"')
