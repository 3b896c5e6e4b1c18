"""The message classes of TensorFlow's files, as in `proto.GraphDef`.

They live in a private pool: the default one would collide with TensorFlow or TensorBoard in the same process. Pass
`POOL` to the text and JSON parsers, which need it for `Any` values.
"""

from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import Message

POOL = descriptor_pool.DescriptorPool()
_FULL_NAMES: dict[str, str] = {}
for _file in descriptor_pb2.FileDescriptorSet.FromString(Path(__file__).with_name("schemas.desc").read_bytes()).file:
    POOL.Add(_file)
    _FULL_NAMES.update((message.name, f"{_file.package}.{message.name}") for message in _file.message_type)


def __getattr__(name: str) -> type[Message]:
    if name not in _FULL_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = message_class = message_factory.GetMessageClass(POOL.FindMessageTypeByName(_FULL_NAMES[name]))
    return message_class


def _make_picklable() -> None:
    """Make the message classes name this module as theirs.

    A class that protobuf makes when a field is first read claims the reader's module, where pickle would look.
    """
    for name in _FULL_NAMES:
        __getattr__(name).__module__ = __name__
