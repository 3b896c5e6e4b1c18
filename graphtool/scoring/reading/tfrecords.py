"""Reading the Examples in a TFRecord file."""

import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from google.protobuf.message import DecodeError

from graphtool import proto
from graphtool.formats.tfrecord import read_records
from graphtool.scoring.reading.named import named_rows
from graphtool.scoring.reading.rows import WHOLE_RECORD, Field, Place, Rows


class _Features(Mapping[str, Any]):
    """A record's features, each a list or a lone value. It is parsed only if one is asked for."""

    __slots__ = ("_data", "_parsed", "_place")

    def __init__(self, data: bytes, place: Place) -> None:
        self._data, self._place = data, place
        self._parsed: Any = None

    def get(self, key: str, default: Any = None) -> Any:
        if key == WHOLE_RECORD:
            return self._data
        feature = self._features().get(key)
        if feature is None or (kind := feature.WhichOneof("kind")) is None:
            return default
        values = getattr(feature, kind).value
        return values[0] if len(values) == 1 else values[:]

    def __getitem__(self, key: str) -> Any:
        if (value := self.get(key)) is None:
            raise KeyError(key)
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._features()))

    def __len__(self) -> int:
        return len(self._features())

    def _features(self) -> Any:
        if self._parsed is None:
            try:
                self._parsed = proto.Example.FromString(self._data).features.feature
            except DecodeError:
                hint = f"to give a string input the record as it is, use `columns={{'INPUT': '{WHOLE_RECORD}'}}`"
                raise self._place.error("it is no tf.Example", hint) from None
        return self._parsed


def read_examples(path: str, file: io.BufferedReader, fields: Sequence[Field], count: int) -> Iterator[Rows]:
    """Yield `count` rows at a time."""
    placed = ((Place(path, None, record.number), record.data) for record in read_records(file))
    return named_rows(((place, _Features(data, place)) for place, data in placed), fields, count)
