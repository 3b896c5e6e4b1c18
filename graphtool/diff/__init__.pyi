from .changes import Change as Change
from .comparing import diff as diff
from .interface import diff_signatures as diff_signatures
from .running import diff_results as diff_results
from .textconv import as_text as as_text
