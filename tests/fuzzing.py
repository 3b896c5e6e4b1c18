"""The length of the seeded fuzz tests. GRAPHTOOL_FUZZ=100 makes each a hundred times as long."""

import os


def rounds(quick):
    return range(quick * int(os.environ.get("GRAPHTOOL_FUZZ", "1")))
