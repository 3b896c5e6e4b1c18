"""WAV files of 16-bit samples."""

import struct
from collections.abc import Iterator

import numpy as np

from graphtool.diagnostics import OpError
from graphtool.ops.facts import Fact
from graphtool.ops.operands import round_half_away
from graphtool.ops.registry import kernel, shape_rule
from graphtool.tensors.arrays import Array
from graphtool.tensors.limits import check_allocation
from graphtool.tensors.shapes import Dims, with_rank

_CHUNK = struct.Struct("<4sI")
_FORMAT = struct.Struct("<HHIIHH")  # Encoding, channels, frames a second, bytes a second, bytes a frame, bits.
_PCM = 1
_EXTENSIBLE = 0xFFFE  # The real encoding then comes later in the chunk.
_FULL_SCALE = 2**15


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    if data[:4] != b"RIFF" or data[8:12] != b"WAVE":
        raise OpError(f"header mismatch: expected a RIFF WAVE file, but it starts with {data[:12]!r}")
    offset = 12
    while offset + _CHUNK.size <= len(data):
        name, size = _CHUNK.unpack_from(data, offset)
        offset += _CHUNK.size
        if size > len(data) - offset:
            raise OpError(f"the WAV chunk {name!r} declares {size} bytes, but only {len(data) - offset} are left")
        yield name, data[offset : offset + size]
        offset += size + size % 2


def _channels_and_rate(chunk: bytes) -> tuple[int, int]:
    if len(chunk) < _FORMAT.size:
        raise OpError("the WAV file has no whole format chunk before its data")
    encoding, channels, rate, _, frame_size, bits = _FORMAT.unpack_from(chunk)
    if encoding == _EXTENSIBLE:
        encoding = int.from_bytes(chunk[24:26], "little")
    if encoding != _PCM or bits != 16:
        hint = "convert the file to 16-bit PCM"
        raise OpError(f"can only read 16-bit PCM WAV files, but found {bits} bits in encoding {encoding}", hint=hint)
    if not channels or frame_size != 2 * channels or rate >= 2**31:
        raise OpError(f"bad WAV header: {channels} channels in frames of {frame_size} bytes at {rate} Hz")
    return channels, rate


def _read(data: bytes) -> tuple[Array, int]:
    layout = b""
    for name, body in _chunks(data):
        if name == b"fmt ":
            layout = body
        elif name == b"data":
            channels, rate = _channels_and_rate(layout)
            return np.frombuffer(body, "<i2", len(body) // (2 * channels) * channels).reshape(-1, channels), rate
    raise OpError("no data chunk found in WAV")


def _desired(size: int, what: str) -> int | None:
    if size < -1:
        raise OpError(f"{what} must be non-negative or -1, but is {size}")
    return None if size == -1 else size


@shape_rule("DecodeWav")
def decode_wav_shape(contents: Fact, *, desired_channels: int, desired_samples: int) -> tuple[Dims, Dims]:
    with_rank(contents.dims, 0, "contents")
    return (_desired(desired_samples, "desired_samples"), _desired(desired_channels, "desired_channels")), ()


@kernel("DecodeWav")
def decode_wav(contents: Array, *, desired_channels: int, desired_samples: int) -> tuple[Array, int]:
    """Missing samples are silence, and missing channels repeat the last one."""
    desired, _ = decode_wav_shape(
        Fact(contents.shape), desired_channels=desired_channels, desired_samples=desired_samples
    )
    samples, rate = _read(contents.item())
    length, channels = (stored if size is None else size for size, stored in zip(desired, samples.shape))
    check_allocation((length, channels), 4)
    audio, kept = np.zeros((length, channels), np.float32), samples[:length, :channels]
    audio[: len(kept), : kept.shape[1]] = kept
    audio[: len(kept), kept.shape[1] :] = samples[:length, -1:]
    audio /= _FULL_SCALE
    return audio, rate


@shape_rule("EncodeWav")
def encode_wav_shape(audio: Fact, rate: Fact) -> Dims:
    with_rank(audio.dims, 2, "audio")
    return with_rank(rate.dims, 0, "sample_rate")


@kernel("EncodeWav")
def encode_wav(audio: Array, rate: Array) -> bytes:
    encode_wav_shape(Fact(audio.shape), Fact(rate.shape))
    channels, per_second = audio.shape[1], rate.item()
    if not 0 < channels < 2**15 or not 0 < 2 * channels * per_second < 2**32 or audio.size >= 2**31 - 22:
        raise OpError(f"a WAV file cannot hold audio of shape {list(audio.shape)} at {per_second} Hz")
    samples: bytes = round_half_away((audio * _FULL_SCALE).clip(-_FULL_SCALE, _FULL_SCALE - 1)).astype("<i2").tobytes()
    layout = _FORMAT.pack(_PCM, channels, per_second, 2 * channels * per_second, 2 * channels, 16)
    body = b"WAVE" + _CHUNK.pack(b"fmt ", len(layout)) + layout + _CHUNK.pack(b"data", len(samples)) + samples
    return _CHUNK.pack(b"RIFF", len(body)) + body
