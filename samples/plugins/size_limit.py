"""A check of your own: refuse models whose weights are above a size.

graphtool validate models/ --plugin samples/plugins/size_limit.py

The environment variable MAX_MODEL_BYTES sets the limit, which is otherwise 100 MiB.
"""

import os
from collections.abc import Iterator

from graphtool import Diagnostic, Graph
from graphtool.inspection import summarize
from graphtool.validate import check


@check("model-too-large")
def refuse_large_models(graph: Graph) -> Iterator[Diagnostic]:
    limit = int(os.environ.get("MAX_MODEL_BYTES", 100 * 2**20))
    size = summarize(graph)["parameters"]["bytes"]
    if size > limit:
        message = f"its weights take {size:,} bytes, and the limit is {limit:,}"
        yield Diagnostic("model-too-large", message, hint="store them as float16, or ship a smaller model")
