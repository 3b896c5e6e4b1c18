from .batch import validate_files as validate_files
from .discovery import find_models as find_models
from .discovery import models_among as models_among
from .files import FileReport as FileReport
from .plugins import check as check
from .validator import validate as validate
