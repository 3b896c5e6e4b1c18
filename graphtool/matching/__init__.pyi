from .matcher import Match as Match
from .matcher import Matcher as Matcher
from .patterns import Pattern as Pattern
from .patterns import capture as capture
from .patterns import constant as constant
from .patterns import one_of as one_of
from .patterns import op as op
from .patterns import pattern as pattern
