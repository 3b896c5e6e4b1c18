import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import click
import pytest

from tools import build_reference, list_ops
from tools.surface import commands


@pytest.mark.parametrize("path", build_reference.PAGES, ids=lambda path: path.name)
def test_a_reference_page_is_current(path):
    assert path.read_text(encoding="utf-8") == build_reference.PAGES[path](), "run python -m tools.build_reference"


def test_the_list_of_ops_is_current():
    # In a process of its own, since other tests register ops.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        current = fresh.submit(list_ops.page_text).result()
    assert list_ops.PAGE.read_text(encoding="utf-8") == current, "run python -m tools.list_ops"


@pytest.mark.parametrize("context", list(commands()), ids=lambda context: context.command_path)
def test_help_has_an_example_and_explains_every_option(context):
    assert context.command_path in context.command.help.partition("Example")[2]
    options = [each for each in context.command.params if isinstance(each, click.Option)]
    assert [option.name for option in options if not option.help] == []
