"""The one dtype whose public name differs from its name in `tensors.dtypes`."""

from graphtool.tensors.dtypes import bool_

bool = bool_
