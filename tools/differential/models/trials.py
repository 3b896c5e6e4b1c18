"""What a worker process can be asked to do."""

from tools.differential.models.given_models import try_model as try_model
from tools.differential.models.pool import exported as exported
from tools.differential.models.sequences import try_sequence as try_sequence
