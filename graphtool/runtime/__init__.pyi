from .budget import require_time as require_time
from .budget import small_model_budget as small_model_budget
from .feeding.examples import serialized_example as serialized_example
from .job import Job as Job
from .job import Results as Results
from .profile import Cost as Cost
