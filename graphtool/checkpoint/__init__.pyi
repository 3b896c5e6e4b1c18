from .api import CheckpointReader as CheckpointReader
from .averaging import averaged_keys as averaged_keys
from .entries import Entry as Entry
from .export import export_checkpoint as export_checkpoint
from .renaming import Renaming as Renaming
from .renaming import rename_checkpoint as rename_checkpoint
