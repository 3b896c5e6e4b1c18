"""The earlier home of some traits. Import them from `graphtool.ops.traits`."""

from graphtool.ops.traits import *  # noqa: F403
