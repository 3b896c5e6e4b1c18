"""Facts through the ops that run functions: calls, If, Case and While."""

from collections.abc import Callable, Sequence
from functools import reduce

from graphtool.graph.calls import call_sites
from graphtool.graph.node import Node
from graphtool.inference.hints import refined
from graphtool.opdefs.spec import Signature
from graphtool.opdefs.values import FunctionRef
from graphtool.ops.facts import Fact
from graphtool.ops.traits import CALLS, CASES, IFS, WHILES

FUNCTIONAL_OPS = CALLS | IFS | CASES | WHILES

# Gives the facts of a function's results from those of its arguments, or None where it cannot.
Call = Callable[[FunctionRef, Sequence[Fact]], Sequence[Fact] | None]


def is_followed_at_import(node: Node) -> bool:
    """Whether TensorFlow's import infers the body of this call, and refuses the graph for a fault there."""
    is_plain = node.op in CALLS or node.op in node.graph.library
    return is_plain and not node.attrs.of_kind("_disable_call_shape_inference", "bool", False)


def call_facts(node: Node, signature: Signature, inputs: Sequence[Fact], call: Call) -> Sequence[Fact]:
    """Return the outputs of a functional op or of a function used as an op."""
    sites = [site for site in call_sites(node) if site.role in ("call", "branch", "body")]
    passed = [inputs[slot] for slot in sites[0].slots] if sites else []
    if not sites:
        results = None
    elif sites[0].role == "call":
        results = call(sites[0].function, passed)
    elif sites[0].role == "body":
        results = _loop_invariants(sites[0].function, passed, call)
    else:
        results = _either_branch([call(site.function, [fact.without_value() for fact in passed]) for site in sites])
    if results is None or [fact.dtype for fact in results] != list(signature.output_dtypes):
        results = [Fact(dtype=dtype) for dtype in signature.output_dtypes]
    declared = signature.attrs.of_kind("output_shapes", "list(shape)", ())
    return list(map(refined, results, declared)) if len(declared) == len(results) else results


def _either_branch(branches: list[Sequence[Fact] | None]) -> Sequence[Fact] | None:
    known = [results for results in branches if results is not None]
    if len(known) < len(branches) or len(set(map(len, known))) != 1:
        return None
    return [reduce(Fact.either, candidates) for candidates in zip(*known)]


def _loop_invariants(body: FunctionRef, state: Sequence[Fact], call: Call) -> Sequence[Fact] | None:
    """Return what holds before and after each iteration. Every round only loses knowledge, so this ends."""
    while True:
        results = call(body, state)
        if results is None or len(results) != len(state):
            return None
        relaxed = list(map(Fact.either, state, results))
        if relaxed == list(state):
            return state
        state = relaxed
