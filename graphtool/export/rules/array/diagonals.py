"""Ops on the diagonals of tensors, and of batches of matrices."""

from graphtool.export.building.tensors import Tensor
from graphtool.export.rules.array.fill import fill, zero
from graphtool.export.rules.array.indices import counting
from graphtool.export.rules.array.select import select_v2
from graphtool.export.rules.array.sizes import LAST, Size, as_tensor, count_of, product, reshaped, size_of, sizes_of
from graphtool.export.rules.array.split import sliced
from graphtool.export.translation import Translator
from graphtool.ops.families.array.diagonals import Band
from graphtool.ops.registry import onnx_rule
from graphtool.tensors import dtypes

_ALIGN_BEFORE_V3 = "LEFT_LEFT"


def _versions(name: str) -> tuple[str, ...]:
    return f"Batch{name}", name, f"{name}V2", f"{name}V3"


def _band(k: Tensor | None) -> Band:
    return Band.of(None if k is None else k.known_value("k"))


def _grid(b: Translator, rows: Size, columns: Size) -> tuple[Tensor, Tensor]:
    """Return the row and the column numbers of a matrix, which broadcast to its shape."""
    return b.op("Unsqueeze", counting(b, rows), [1]), counting(b, columns)


def _length(b: Translator, lower: Size, upper: Size, rows: Size, columns: Size) -> Tensor:
    """Return the length of the longest of these diagonals."""
    return b.op("Min", rows + b.op("Min", as_tensor(b, upper), 0), columns - b.op("Max", as_tensor(b, lower), 0))


def _margin(b: Translator, diagonal: Tensor, spare: Tensor, align: str) -> Tensor:
    """Return where a packed diagonal starts in its row, which is `spare` elements longer."""
    above, below = (int(side == "RIGHT") for side in align.split("_"))
    return spare * b.op("Where", diagonal >= 0, above, below)


def _picked(b: Translator, x: Tensor, axes: int, is_inside: Tensor, places: Tensor, background: Tensor) -> Tensor:
    """Gather from the last `axes` axes taken as one, and give the background where a place is not inside."""
    sizes = sizes_of(b, x)
    flat = reshaped(b, x, [*sizes[:-axes], product(sizes[-axes:])])
    if not all(x.known_dims()[-axes:]):  # There must be an element to read.
        flat = b.op("Concat", flat, fill(b, b.vector(*sizes[:-axes], 1), zero(b, x.dtype)), axis=-1)
    return select_v2(b, is_inside, b.op("Gather", flat, b.op("Where", is_inside, places, 0), axis=-1), background)


def _written(
    b: Translator, packed: Tensor, band: Band, size: tuple[Size, Size], background: Tensor, align: str
) -> Tensor:
    row, column = _grid(b, *size)
    diagonal, length = column - row, size_of(b, packed, -1)
    margin = 0 if band.width == 1 else _margin(b, diagonal, length - _length(b, diagonal, diagonal, *size), align)
    places = (band.upper - diagonal) * length + b.op("Min", row, column) + margin
    is_inside = (diagonal >= band.lower) & (diagonal <= band.upper)
    return _picked(b, packed, min(band.width, 2), is_inside, places, background)


@onnx_rule(*_versions("MatrixDiag"))
def matrix_diag(b: Translator, diagonals: Tensor, *options: Tensor, align: str = _ALIGN_BEFORE_V3) -> Tensor:
    band, length = _band(options[0] if options else None), as_tensor(b, size_of(b, diagonals, -1))
    rows, columns = [size.cast(dtypes.int64) for size in options[1:3]] or [b.constant(-1)] * 2
    least = length - min(band.upper, 0), length + max(band.lower, 0)
    is_square, side = (rows < 0) & (columns < 0), b.op("Max", *least)
    rows, columns = (b.op("Where", is_square, side, b.op("Max", *pair)) for pair in zip((rows, columns), least))
    return _written(b, diagonals, band, (rows, columns), options[3] if options else zero(b, diagonals.dtype), align)


@onnx_rule(*_versions("MatrixSetDiag"))
def matrix_set_diag(
    b: Translator, x: Tensor, diagonals: Tensor, k: Tensor | None = None, *, align: str = _ALIGN_BEFORE_V3
) -> Tensor:
    return _written(b, diagonals, _band(k), (size_of(b, x, -2), size_of(b, x, -1)), x, align)


@onnx_rule(*_versions("MatrixDiagPart"))
def matrix_diag_part(
    b: Translator, x: Tensor, k: Tensor | None = None, padding: Tensor | None = None, *, align: str = _ALIGN_BEFORE_V3
) -> Tensor:
    band, rows, columns = _band(k), size_of(b, x, -2), size_of(b, x, -1)
    longest = _length(b, band.lower, band.upper, rows, columns)
    diagonal = (
        b.constant(band.upper) if band.width == 1 else band.upper - b.op("Unsqueeze", counting(b, band.width), [1])
    )
    length = _length(b, diagonal, diagonal, rows, columns)
    step = counting(b, longest) - _margin(b, diagonal, longest - length, align)
    places = (step - b.op("Min", diagonal, 0)) * columns + step + b.op("Max", diagonal, 0)
    return _picked(b, x, 2, (step >= 0) & (step < length), places, zero(b, x.dtype) if padding is None else padding)


@onnx_rule("Diag")
def diag(b: Translator, diagonal: Tensor) -> Tensor:
    row, column = _grid(b, *[count_of(b, diagonal)] * 2)
    matrix = select_v2(b, row.equals(column), reshaped(b, diagonal, [-1]), zero(b, diagonal.dtype))
    return reshaped(b, matrix, [b.shape(diagonal)] * 2)


@onnx_rule("DiagPart")
def diag_part(b: Translator, x: Tensor) -> Tensor:
    half = sizes_of(b, x)[: len(x.known_dims()) // 2]
    count = product(half)
    return reshaped(b, sliced(b, reshaped(b, x, [-1]), [(0, 0, LAST, count + 1)]), half)


@onnx_rule("MatrixBandPart", "BatchMatrixBandPart")
def matrix_band_part(b: Translator, x: Tensor, num_lower: Tensor, num_upper: Tensor) -> Tensor:
    for limit, sign in ((num_lower, -1), (num_upper, 1)):
        width = limit.cast(dtypes.int64)
        if width.value is None:
            width = b.op("Where", width < 0, b.shape(x, -2) + b.shape(x, -1), width)
        if width.value is None or width.value >= 0:
            wide = x.cast(dtypes.int64) if x.dtype.is_integer else x
            x = b.op("Trilu", wide, width * sign, upper=int(sign < 0)).with_dims(x.dims).cast(x.dtype)
    return x
