from tools import build_codes


def test_the_catalog_has_exactly_the_codes_that_the_source_uses():
    undocumented, stale = build_codes.disagreements()
    assert not undocumented, "add these to graphtool/diagnostics/codes.toml"
    assert not stale, "remove these from graphtool/diagnostics/codes.toml"


def test_the_page_is_current():
    assert build_codes.PAGE.read_text(encoding="utf-8") == build_codes.page(), "run python -m tools.build_codes"
