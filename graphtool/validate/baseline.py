"""A baseline: the findings that a repository has today, so that a gate fails only on new ones."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from graphtool.diagnostics import Diagnostic, FileError, Location
from graphtool.diagnostics.findings import grouped_finding, occurrences
from graphtool.formats.source import SAVED_MODEL_FILES, TFJS_FILE, read_bytes
from graphtool.formats.textual import decode_text, parse_json
from graphtool.system.atomic import replacing_file
from graphtool.validate.files import STANDARD_INPUT, FileReport

VERSION = 1
_MARK = "graphtool_baseline"
_WRITE_ANEW = "write it anew with `write_baseline`"
_NO_VERDICT = ("missing-file", "cannot-read", "cannot-write", "not-checked")  # About this run, and not the model.
# These are reported once, at whichever node comes first, so that node must not count.
_ABOUT_AN_OP = ("unknown-op", "removed-op")
_ABOUT_NAMES = ("cycle", "missing-input", "missing-function", "missing-colocation")
_QUOTED = re.compile(r"(?<!\w)'([^'\s]+)'(?!\w)")
# TensorFlow numbers its functions anew at each export.
_SERIAL = re.compile(r"(__inference_[\w.<>-]*?|(?:^|_)(?:true|false|body|cond|branch\d+))_\d+$")


class _Key(NamedTuple):
    """What identifies a finding in its model. Lines, the order of nodes, counts and wording play no part."""

    code: str
    severity: str
    function: str = ""
    node: str = ""
    op: str = ""
    names: tuple[str, ...] = ()  # Those that the message quotes.


class NewFindings(NamedTuple):
    """`reports` hold what the baseline does not. `known` counts what it does, and `fixed` its entries that are gone."""

    reports: list[FileReport]
    known: int
    fixed: int


class Baseline:
    """The findings in a baseline file. Raises FileError if it is missing, malformed or of a newer version.

    Models are known by their paths from that file's folder.

        new = Baseline("known.json").subtract_from(validate_files(find_models(["models/"]))).reports
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        try:
            self._models = _decode(read_bytes(self._path))
        except FileError as error:
            [finding] = error.diagnostics
            hint = finding.hint or ("write one with `write_baseline`" if error.code == "missing-file" else _WRITE_ANEW)
            raise FileError.of([finding._replace(hint=hint)]).at(Location(file=os.fspath(path))) from None

    def subtract_from(self, reports: Iterable[FileReport]) -> NewFindings:
        """Return the reports without the known findings. Each entry excuses one finding, at one node."""
        kept, known, fixed = [], 0, 0
        for report in reports:
            listed = self._models.get(_model_name(report.path, self._path), Counter())
            unused = listed.copy()
            findings = tuple(_unknown(report, unused))
            kept.append(report._replace(findings=findings))
            known += listed.total() - unused.total()
            fixed += unused.total() if report.was_checked else 0
        return NewFindings(kept, known, fixed)


def write_baseline(path: str | os.PathLike[str], reports: Iterable[FileReport]) -> int:
    """Record the reports' findings in a baseline file, and return how many those are.

    The entries of other models stay, while those models exist. Raises FileError, and writes nothing, if a model is
    missing or got no verdict, or if the file is there and is no baseline.

        write_baseline("known.json", validate_files(find_models(["models/"])))
    """
    file, reports = Path(path), list(reports)
    unchecked = (finding for report in reports if not report.was_checked for finding in report.findings)
    if failures := [finding for finding in unchecked if finding.code in _NO_VERDICT]:
        raise FileError.of(failures)
    found = {
        _model_name(report.path, file): Counter(
            _key(each) for finding in report.findings for each in occurrences(finding)
        )
        for report in reports
    }
    with replacing_file(file) as draft:
        others = {name: keys for name, keys in _replaced(file).items() if os.path.lexists(file.parent / name)}
        draft.write_bytes(_encode(others | found))
    return sum(keys.total() for keys in found.values())


def _unknown(report: FileReport, unused: Counter[_Key]) -> Iterator[Diagnostic]:
    for finding in report.findings:
        new = []
        for each in occurrences(finding):
            if unused[key := _key(each)]:
                unused[key] -= 1
            else:
                new.append(each)
        if new:
            yield grouped_finding(new[0], [each.location for each in new])


def _key(finding: Diagnostic) -> _Key:
    where, code = finding.location, finding.code
    key = _Key(code, str(finding.severity))
    if code in _ABOUT_AN_OP:
        return key._replace(op=where.op or "")
    names = _QUOTED.findall(finding.message)
    if where.node is None:  # They may be paths, which depend on the current folder.
        names = [PureWindowsPath(name).name for name in names]
    key = key._replace(function=_without_serial(where.function or ""), names=tuple(sorted(map(_without_serial, names))))
    if code in _ABOUT_NAMES and names:
        return key
    return key._replace(node=where.node or "", op="" if code == "duplicate-name" else where.op or "")


def _without_serial(name: str) -> str:
    return _SERIAL.sub(r"\1", name) if name[-1:].isdigit() and len(name) < 1000 else name


def _model_name(model: str, baseline: Path) -> str:
    """Return a model's path from the baseline's folder, the same however the model was named."""
    if model == STANDARD_INPUT:
        return model
    path = Path(os.path.abspath(model))  # noqa: PTH100
    if path.name in (*SAVED_MODEL_FILES, TFJS_FILE):
        path = path.parent
    top = Path(os.path.abspath(baseline)).parent  # noqa: PTH100
    if not path.is_relative_to(top):  # One of the two may be named through a link. A link to a model is its name.
        path, top = path.parent.resolve() / path.name, top.resolve()
    return Path(os.path.relpath(path, top)).as_posix() if path.drive == top.drive else path.as_posix()


def _replaced(file: Path) -> dict[str, Counter[_Key]]:
    data = read_bytes(file) if file.is_file() else b""
    if data.strip() and _MARK.encode() not in data[:4096].replace(b"\0", b""):
        message = "cannot write a baseline here: it would replace a file that is none"
        raise FileError("cannot-write", message, Location(file=str(file)), "name another file")
    try:
        return _decode(data)
    except FileError as error:
        if error.code == "newer-baseline":
            raise error.at(Location(file=str(file))) from None
        return {}  # Writing it anew is how a merge conflict is resolved.


def _encode(models: dict[str, Counter[_Key]]) -> bytes:
    """One finding to a line, so that a diff shows what was accepted."""

    def line(key: _Key) -> str:
        return "      " + json.dumps({name: value for name, value in key._asdict().items() if value})

    blocks = [
        f"    {json.dumps(name)}: [\n" + ",\n".join(map(line, sorted(keys.elements()))) + "\n    ]"
        for name, keys in sorted(models.items())
        if keys
    ]
    body = "{\n" + ",\n".join(blocks) + "\n  }" if blocks else "{}"
    return f'{{\n  "{_MARK}": {VERSION},\n  "models": {body}\n}}\n'.encode()


def _decode(data: bytes) -> dict[str, Counter[_Key]]:
    text = decode_text(data)
    if conflict := re.search(r"(?m)^<{7} ", text):
        place = Location(line=text.count("\n", 0, conflict.start()) + 1)
        raise FileError("bad-baseline", "the baseline has an unresolved merge conflict", place)
    match parse_json(text):
        case {"graphtool_baseline": int(version)} if version > VERSION:
            message = f"the baseline has version {version}, and this graphtool reads up to {VERSION}"
            raise FileError("newer-baseline", message, hint="upgrade graphtool")
        case {"graphtool_baseline": 1, "models": dict(models)} if all(type(each) is list for each in models.values()):
            return {name: Counter(_decoded_key(entry, name) for entry in entries) for name, entries in models.items()}
    raise FileError("bad-baseline", f"this is no baseline: it needs `{_MARK}`, its version, and lists under `models`")


def _decoded_key(entry: Any, model: str) -> _Key:
    if isinstance(entry, dict) and {"code", "severity"} <= entry.keys() <= set(_Key._fields):
        names, texts = entry.get("names", []), {key: value for key, value in entry.items() if key != "names"}
        if isinstance(names, list) and all(isinstance(text, str) for text in (*names, *texts.values())):
            return _Key(**texts, names=tuple(sorted(names)))
    raise FileError("bad-baseline", f"an entry of {model!r} is malformed: {json.dumps(entry)[:200]}")
