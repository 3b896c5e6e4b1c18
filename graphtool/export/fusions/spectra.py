"""The real-valued views of a spectrum. ONNX has no complex tensors, so an RFFT exports only with its reader."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.fusions import fusion
from graphtool.export.rules.array.sizes import product, reshaped, sizes_of
from graphtool.export.rules.array.split import sliced
from graphtool.export.translation import Translator
from graphtool.matching.matcher import Match
from graphtool.tensors import dtypes


@fusion("ComplexAbs|Real|Imag(RFFT(*, *))")
def spectrum_part(b: Translator, match: Match) -> Tensor | None:
    """It is computed in float64, since ONNX Runtime's float32 transform loses the faint bins of a long one."""
    signals, lengths = map(b.tensor, match.root.inputs[0].node.inputs)
    *batch, available = sizes_of(b, signals)
    length = int(lengths.known_value("fft_length").item())
    if length < 2 or (isinstance(available, int) and available < length):
        return None
    if isinstance(available, Tensor) or available > length:
        signals = sliced(b, signals, [(-1, 0, length, 1)])
    rows = b.op("Reshape", signals.cast(dtypes.float64), b.vector(product(batch), length, 1), allowzero=1)
    pairs = b.op("DFT", rows, onesided=1)
    if match.root.op == "ComplexAbs":
        part = b.reduce("ReduceL2", pairs, [2])
    else:
        part = b.op("Gather", pairs, int(match.root.op == "Imag"), axis=2)
    return reshaped(b, part, [*batch, length // 2 + 1])
