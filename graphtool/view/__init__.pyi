from .formats import FORMATS as FORMATS
from .formats import format_of as format_of
from .formats import require_renderer as require_renderer
from .picture import Picture as Picture
