import numpy as np

from tests.builders import add, placeholder
from tests.export.harness import exported_ops, one_op


def test_cepstra_agree_for_tones_silence_short_clips_and_any_rate():
    graph, _ = one_op("AudioSpectrogram", ("x", (None, None)), window_size=640, stride=320, magnitude_squared=True)
    placeholder(graph, "rate", (), "int32")
    add(graph, "cepstra", "Mfcc", "y", "rate")
    tone = np.sin(np.arange(4000) / 7).astype(np.float32)[:, None]
    clips = [(tone, 16000), (tone * 0, 16000), (tone[:100], 16000), (tone.reshape(-1, 2), 44100), (tone, 4000)]
    exported_ops(graph, ["y:0", "cepstra:0"], *({"x": x, "rate": np.int32(rate)} for x, rate in clips))
