from .discovery import find_models as find_models
from .validator import validate as validate
