from .cutting import cuts as cuts
from .finding import Found as Found
from .finding import find as find
from .reach import ancestors as ancestors
from .reach import between as between
from .reach import descendants as descendants
from .reach import path as path
