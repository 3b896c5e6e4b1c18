"""The map in docs/architecture.md is true and whole."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
BEFORE, MAP, AFTER = re.split(r"^## (?:Files|Messages)$", PAGE, flags=re.MULTILINE)
PATH = re.compile(r"`([\w/*]+(?:/|\.(?:pyi?|txt|toml|json|js|css|html|desc|pb|proto)))`")
SOURCES = [
    path
    for package in ("graphtool", "cli/graphtool_cli")
    for path in (ROOT / package).rglob("*")
    if path.is_file() and path.parent.name != "__pycache__" and path.name[0] != "." and path.suffix != ".typed"
]
# These gain files most often, so only their folders must be named.
BY_FOLDER = [ROOT / "graphtool" / name for name in ("export", "model/endpoints", "view")]


def mapped():
    """Yield each folder with a name in it. A heading gives the folder, and an item may start with a subfolder."""
    for section in MAP.split("\n### ")[1:]:
        heading, *items = section.split("\n- ")
        top = ROOT / PATH.search(heading)[1]
        yield top, "*"
        for item in items:
            subfolder = re.match(r"`(\w+/)`:", item)
            for name in PATH.findall(item[subfolder.end() :] if subfolder else item):
                yield (ROOT if "/" in name else top / subfolder[1] if subfolder else top), name


def test_every_path_in_the_map_exists():
    assert [f"{folder}/{name}" for folder, name in mapped() if not any(folder.glob(name))] == []


def test_every_other_path_exists():
    folders = [ROOT, ROOT / "graphtool", ROOT / "cli" / "graphtool_cli"]
    names = PATH.findall(BEFORE + AFTER)
    assert names
    assert [name for name in names if not any((folder / name).exists() for folder in folders)] == []


def test_the_map_names_every_folder():
    assert {path.parent for path in SOURCES} - {folder for folder, _ in mapped()} == set()


def test_the_map_names_every_file():
    named = {path for folder, name in mapped() if name != "*" for path in folder.glob(name)}
    files = {path for path in SOURCES if path.stem != "__init__" and not any(map(path.is_relative_to, BY_FOLDER))}
    assert files - named == set()
