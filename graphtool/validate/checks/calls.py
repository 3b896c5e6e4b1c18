"""Whether a node's functions exist, and take and give what the node says."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphtool.diagnostics import Diagnostic, GraphError, GuessLimit, listing, plural
from graphtool.graph.calls import call_sites
from graphtool.graph.library import FunctionLibrary
from graphtool.graph.node import Node
from graphtool.opdefs.spec import Signature
from graphtool.opdefs.values import FunctionRef
from graphtool.tensors import dtypes
from graphtool.tensors.dtypes import DType

_TYPES_SHOWN = 8
_CURE = "make the node's type attrs agree with the function's signature"


class _Contract(NamedTuple):
    """What a node passes to one of its functions, and expects back. None stands for one result of any type."""

    function: FunctionRef
    arguments: Sequence[DType]
    results: Sequence[DType] | None


def call_faults(callers: Sequence[Node], library: FunctionLibrary) -> Iterator[Diagnostic]:
    missing: set[str] = set()
    guesses = GuessLimit()
    for node in callers:
        signature = node.find_signature()
        if signature is None or node.op in library:  # The structural checks cover a function used as an op.
            continue
        for name in _needed_functions(signature):
            if library.find_spec(name) is None and name not in missing:
                missing.add(name)
                guess = guesses.did_you_mean(name, library)
                hint = guess or "the graph lost its `library`, as when only its nodes are copied; export it again"
                yield Diagnostic("missing-function", f"function {name!r} is not defined", node.location, hint)
        if len(node.inputs) == len(signature.input_dtypes):
            breaches = (_breach(contract, library) for contract in _contracts(node, signature))
            if breach := next(filter(None, breaches), None):
                yield Diagnostic("bad-call", breach, node.location, _CURE)


def _needed_functions(signature: Signature) -> Iterator[str]:
    for name, kind in signature.spec.attr_kinds.items():
        if kind in ("func", "list(func)") and name not in signature.spec.defaults:
            value = signature.attrs[name]
            yield from (function.name for function in ([value] if kind == "func" else value))


def _contracts(node: Node, signature: Signature) -> Iterator[_Contract]:
    for site in call_sites(node):
        if site.role != "opaque":
            counter = [dtypes.int32] * site.first_argument
            arguments = [*counter, *(signature.input_dtypes[slot] for slot in site.slots)]
            yield _Contract(site.function, arguments, None if site.role == "condition" else signature.output_dtypes)


def _breach(contract: _Contract, library: FunctionLibrary) -> str | None:
    name = contract.function.name
    spec = library.find_spec(name)
    if spec is None:
        return None
    try:
        callee = spec.signature(spec.make_attrs(contract.function.attrs))
    except GraphError as error:
        return f"function {name!r} cannot be instantiated: {error.diagnostics[0].message}"
    if problem := _disagreement("argument", callee.input_dtypes, contract.arguments):
        return f"function {name!r} takes {problem}"
    if contract.results is None:
        count = len(callee.output_dtypes)
        return None if count == 1 else f"the condition {name!r} returns {plural(count, 'result')}, not one"
    problem = _disagreement("result", callee.output_dtypes, contract.results)
    return problem and f"function {name!r} returns {problem}"


def _disagreement(noun: str, declared: Sequence[DType], used: Sequence[DType]) -> str | None:
    if len(declared) != len(used):
        types = f" ({listing(map(str, declared), _TYPES_SHOWN)})" if declared else ""
        return f"{plural(len(declared), noun)}{types}, but the node has {len(used)}"
    for index, (own, other) in enumerate(zip(declared, used)):
        if own.base is not other.base:
            return f"{own} as {noun} {index}, but the node has {other}"
    return None
