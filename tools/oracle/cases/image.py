"""Resizing, cropping, warping, colours and non-max suppression."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from tools.oracle.case import Case, sample

FILTERS = ("lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic")
CORNERS = ({}, {"align_corners": True}, {"half_pixel_centers": True})


def floats(*values: float) -> np.ndarray:
    return np.array(values, "float32")


def resizes(rng: np.random.Generator) -> Iterator[Case]:
    for op in ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea"):
        for attrs, size in product(CORNERS[:2] if op == "ResizeArea" else CORNERS, ([7, 3], [1, 9], [2, 4], [5, 4])):
            yield Case(op, x := sample(rng, (1, 5, 4, 2)), size, **attrs)
            if op != "ResizeArea":
                original = [5, 4] if op == "ResizeNearestNeighbor" else x
                yield Case(f"{op}Grad", sample(rng, (1, *size, 2)), original, **attrs)
        for dtype in ("uint8", "int64", "float16", "float64"):
            yield Case(op, sample(rng, (2, 2, 3, 1), dtype), [3, 2])
        for shape, size in (
            ((0, 2, 2, 1), [3, 3]),
            ((1, 0, 2, 1), [3, 3]),
            ((1, 2, 2, 1), [0, 3]),
            ((2, 2, 1), [3, 3]),
        ):
            yield Case(op, sample(rng, shape), size)
        yield Case(op, sample(rng, (1, 1, 1, 1)), [2, 2], align_corners=True)
    for name, antialias in product(FILTERS, (False, True)):
        x, attrs = sample(rng, (1, 7, 3, 1)), {"kernel_type": name, "antialias": antialias}
        placing = floats(3 / 7, 2), floats(0, 1.25 * antialias)
        yield Case("ScaleAndTranslate", x, [3, 6], *placing, **attrs)
        yield Case("ScaleAndTranslateGrad", sample(rng, (1, 3, 6, 1)), x, *placing, **attrs)


def crops(rng: np.random.Generator) -> Iterator[Case]:
    for method, size, dtype in product(("bilinear", "nearest"), ([3, 2], [1, 1], [1, 5]), ("float32", "uint8")):
        x, boxes, owners = sample(rng, (2, 4, 5, 2), dtype), sample(rng, (3, 4), low=-0.25, high=1.25), [1, 0, 1]
        yield Case("CropAndResize", x, boxes, owners, size, method=method, extrapolation_value=9.0)
        gradient = sample(rng, (3, *size, 2))
        yield Case("CropAndResizeGradImage", gradient, boxes, owners, x.shape, T="float32", method=method)
        yield Case("CropAndResizeGradBoxes", gradient, x, boxes, owners)
    yield Case("CropAndResize", x, boxes[:0], np.zeros(0, "int32"), [2, 2])
    yield from (Case("CropAndResize", x, boxes, owners, [2, 2]) for owners in ([0, 0, 2], [0, -1, 0], [0, 0]))
    yield Case("CropAndResize", x, boxes * np.nan, [0, 0, 0], [2, 2])


def warps(rng: np.random.Generator) -> Iterator[Case]:
    modes = ("CONSTANT", "NEAREST", "REFLECT", "WRAP")
    for interpolation, mode, dtype in product(("NEAREST", "BILINEAR"), modes, ("float32", "uint8")):
        x, transforms = sample(rng, (2, 3, 4, 1), dtype, 0, 50), sample(rng, (2, 8))
        transforms[:, 6:] = [[0, 0], [-0.25, 0]]
        attrs = {"interpolation": interpolation, "fill_mode": mode}
        yield Case("ImageProjectiveTransformV3", x, transforms, [4, 5], 7.5, **attrs)
        yield Case("ImageProjectiveTransformV2", x[:, :1], transforms[:1], [2, 3], **attrs)
    yield Case("ImageProjectiveTransformV2", x, transforms[:, :6], [2, 3], **attrs)


def colours(rng: np.random.Generator) -> Iterator[Case]:
    for op in ("RGBToHSV", "HSVToRGB"):
        yield from (Case(op, sample(rng, (9, 3), dtype, 0, 1)) for dtype in ("float32", "float64", "float16"))
        yield from (Case(op, sample(rng, shape)) for shape in (3, (0, 3), (2, 2), (8, 3)))
        yield Case(op, np.indices((2, 2, 2), "float32").T)
    for op, amount in product(("AdjustHue", "AdjustSaturation", "AdjustContrastv2"), (-0.7, 0.0, 0.3, 2.5)):
        yield Case(op, sample(rng, (2, 2, 3, 3), low=0, high=2), amount)
        yield Case(op, sample(rng, (2, 3, 3)), amount)
    yield from (Case(op, sample(rng, (2, 3)), 0.5) for op in ("AdjustHue", "AdjustSaturation", "AdjustContrastv2"))
    yield Case("AdjustContrast", sample(rng, (2, 3, 2), "uint8"), 2.0, 0.0, 4.0)


def suppressions(rng: np.random.Generator) -> Iterator[Case]:
    for count, limit, threshold in (
        (12, 4, 0.3),
        (12, 20, 0.0),
        (12, 20, 0.1),
        (12, 20, 1.0),
        (0, 2, 0.5),
        (3, 0, 0.5),
        (3, 2, 1.5),
    ):
        boxes, scores = sample(rng, (count, 4), low=0, high=1), sample(rng, count, low=-0.25, high=0.75)
        yield Case("NonMaxSuppression", boxes, scores, limit, iou_threshold=threshold)
        yield Case("NonMaxSuppressionV2", boxes.astype("float16"), scores.astype("float16"), limit, threshold)
        yield Case("NonMaxSuppressionV3", boxes, scores, limit, threshold, 0.125)
        yield Case(
            "NonMaxSuppressionWithOverlaps", sample(rng, (count, count), low=0, high=0.5), scores, limit, threshold, 0.0
        )
        for padded in (False, True):
            yield Case("NonMaxSuppressionV4", boxes, scores, limit, threshold, 0.0, pad_to_max_output_size=padded)
            for sigma, floor in ((0.0, 0.0), (0.05, 0.1), (0.5, -1.0)):
                yield Case(
                    "NonMaxSuppressionV5", boxes, scores, limit, threshold, floor, sigma, pad_to_max_output_size=padded
                )
    yield Case("NonMaxSuppressionV3", boxes, scores[:2], 2, 0.5, 0.0)
    yield Case("NonMaxSuppressionV3", boxes, scores, -1, 0.5, 0.0)
    for box_classes, padded, total in product((1, 3, 2), (False, True), (4, 9)):
        boxes = sample(rng, (2, 6, box_classes, 4), low=-0.25, high=1.25)
        scores = rng.permutation(36).reshape(2, 6, 3).astype("float32") / 64
        yield Case(
            "CombinedNonMaxSuppression", boxes, scores, 2, total, 0.2, 0.25, pad_per_class=padded, clip_boxes=total == 4
        )


def boxes_in_images(rng: np.random.Generator) -> Iterator[Case]:
    for channels in (1, 2, 3, 4):
        x, boxes = np.zeros((2, 6, 7, channels), "float32"), sample(rng, (2, 12, 4), low=-0.5, high=1.5)
        yield Case("DrawBoundingBoxes", x, boxes)
        yield Case("DrawBoundingBoxesV2", x, boxes, sample(rng, (3, 4)))
    for version, centered, normalized in product(("", "V2"), (False, True), (False, True)):
        attrs = {"centered": centered, "normalized": normalized, "uniform_noise": False, "noise": "zero"}
        offsets = sample(rng, (3, 2), low=-1, high=1 if normalized else 3)
        yield Case(f"ExtractGlimpse{version}", sample(rng, (3, 5, 6, 1)), [3, 2], offsets, **attrs)
    for seed, count in product(range(1, 5), (0, 2)):
        size, boxes = [40 * seed, 90, 3], np.sort(sample(rng, (1, count, 4), low=0, high=1))
        attrs = {"use_image_if_no_bounding_boxes": seed > 1}
        yield Case("SampleDistortedBoundingBox", size, boxes, seed=seed, **attrs)
        yield Case("SampleDistortedBoundingBoxV2", size, boxes, 0.7, seed2=seed, **attrs)
        yield Case("StatelessSampleDistortedBoundingBox", size, boxes, 0.5, [seed, 2], **attrs)


def cases(rng: np.random.Generator) -> Iterator[Case]:
    for group in (resizes, crops, warps, colours, suppressions, boxes_in_images):
        yield from group(rng)
