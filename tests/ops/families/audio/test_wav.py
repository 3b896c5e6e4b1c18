import io
import wave

import numpy as np
import pytest

from graphtool.diagnostics import OpError
from tests.ops.damage import damaged_copies
from tests.ops.node_harness import run_op

SAMPLES = np.array([[0, -32768], [32767, 5], [-7, 100]], "<i2")


def wav(sample_bytes=2):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((2, sample_bytes, 8000, 0, "NONE", ""))
        writer.writeframes(SAMPLES.tobytes())
    return file.getvalue()


def test_files_equal_the_standard_librarys():
    audio, rate = run_op("DecodeWav", wav())
    assert (audio * 32768).tolist() == SAMPLES.tolist()
    assert run_op("EncodeWav", audio, rate).item() == wav()


def test_metadata_of_odd_length_before_the_format_is_skipped():
    file = wav()[:12] + b"JUNK\3\0\0\0abc\0" + wav()[12:]
    assert (run_op("DecodeWav", file)[0] * 32768).tolist() == SAMPLES.tolist()


def test_another_bit_depth_is_named():
    with pytest.raises(OpError, match="found 24 bits"):
        run_op("DecodeWav", wav(3))


def test_any_bytes_give_audio_or_an_error():
    outcomes = set()
    for file in damaged_copies(wav(), 1500):
        try:
            audio, _ = run_op("DecodeWav", file)
        except OpError:
            outcomes.add("refused")
        else:
            assert 2 * audio.size < len(file)
            outcomes.add("read")
    assert outcomes == {"read", "refused"}


def test_a_vast_desired_length_is_refused():
    with pytest.raises(OpError, match="over the limit"):
        run_op("DecodeWav", wav(), desired_samples=2**40)
