"""Optional packages, named in the error when they are missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from graphtool.diagnostics import UsageError


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wrap the import of an optional package: `with needs_extra("image", "decoding a PNG"): import PIL`."""
    try:
        yield
    except ImportError as error:
        raise UsageError(
            "missing-extra",
            f"{purpose} needs the package {error.name!r}, which is not installed",
            hint=f"install graphtool with its '{extra}' extra: pip install '.[{extra}]' in its folder, "
            f"or pip install 'graphtool-tf[{extra}] @ git+URL'",
        ) from error
