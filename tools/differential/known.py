"""The differences that are deliberate, or TensorFlow's own faults. docs/differences.md lists each."""

import re

FOUND_EARLIER = "known: a shape conflict is refused at import, where TensorFlow fails when it runs"

# The name under which it is counted, and patterns for the difference's kind and detail.
KNOWN = [
    ("a malformed _class stays", "change_attr_kind, import: only TensorFlow", "not iterable|Expected binary"),
    ("a false recorded shape is seen through", "record_shapes, .*(only graphtool|finds an error)", r"^\[stale-shape"),
    ("validate is stricter than a run", "validate finds an error", r"^\[(frame-mismatch|missing-function|bad-device)"),
    ("TensorFlow guesses that nothing broadcasts", "less exact for SoftmaxCrossEntropyWithLogits$", r"\b1[,)]"),
    ("inference evaluates fewer constants", "less exact for", "unforeseeable size$"),
    ("TensorFlow cannot import a reversed shape", "only TensorFlow|ValueError", "Subshape must have computed start"),
    ("nothing inside a loop is fetched", "^run: only graphtool", r"^\[not-fetchable.*inside a loop"),
    ("TensorFlow ties a renamed loop to its namesake", "^import.*only TensorFlow", "different frames.*/in_destination"),
]


def explanation(kind: str, detail: str) -> str | None:
    for name, kind_pattern, detail_pattern in KNOWN:
        if re.search(kind_pattern, kind) and re.search(detail_pattern, detail, re.DOTALL):
            return f"known: {name}"
    return None
