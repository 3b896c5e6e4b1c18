"""Writing tracked objects as SavedModels, under the names of `tf.saved_model`. `graphtool.load` reads one."""

from graphtool.graph.origin import SERVING_TAG as SERVING
from graphtool.model.signatures import DEFAULT_SIGNATURE as DEFAULT_SERVING_SIGNATURE_DEF_KEY
from graphtool.system.exports import exported
from graphtool.tracking import saving

save = exported(saving.save, __name__, "save")

__all__ = ["DEFAULT_SERVING_SIGNATURE_DEF_KEY", "SERVING", "save"]
