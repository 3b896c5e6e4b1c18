"""Calling code that a user has plugged in, so that its failure is not taken for ours or for the model's."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphtool.diagnostics import GraphToolError, UsageError

_PACKAGE = str(Path(__file__).parent.parent)


@contextmanager
def blamed_on(title: str) -> Iterator[None]:
    """Raise UsageError for whatever the block raises, with `title`, such as "the rule 'fuse'", and the user's line."""
    try:
        yield
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        raise failure_of(title, error) from error


def failure_of(title: str, error: BaseException) -> UsageError:
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    own = next(
        (f for f in frames if not f.filename.startswith((_PACKAGE, "<frozen")) and not _is_python(f.filename)), None
    )
    line = "" if own is None else f" at {own.filename}:{own.lineno}"
    said, hint = str(error), None
    if isinstance(error, GraphToolError) and len(error.diagnostics) == 1:
        hint = error.diagnostics[0].hint
        said = said.removesuffix(f"\n  hint: {hint}")
    return UsageError("plugin-failed", f"{title} failed{line} with {type(error).__name__}: {said}", hint=hint)


def _is_python(file: str) -> bool:
    return Path(file).name == "contextlib.py" or Path(file).parent.name == "importlib"
