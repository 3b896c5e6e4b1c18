"""Write the sample graphs and inputs in `samples/models/`.

Usage: python samples/make_samples.py [FOLDER]      (needs scikit-learn and Pillow)

The digits are scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak
(UCI Machine Learning Repository, CC BY 4.0).
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

import graphtool
from graphtool import Graph, Output

BRIGHTEST = 16  # In the data set; the sample scans use all of 0 to 255.
SCANS = 8
_INPUTS = {"Relu": "features", "Softmax": "logits"}


def op(graph: Graph, name: str, kind: str, *inputs: Output, **attrs: Any) -> Output:
    return Output(graph.add_node(name, kind, inputs, attrs))


def constant(graph: Graph, name: str, value: Any, dtype: str = "float32") -> Output:
    return op(graph, name, "Const", value=np.asarray(value, dtype), dtype=dtype)


def product() -> Graph:
    """z = x * y, with a spare qx to swap in for x."""
    graph = Graph()
    op(graph, "z", "Mul", constant(graph, "x", 2), constant(graph, "y", 3), T="float32")
    constant(graph, "qx", 4)
    return graph


def classifier(model: MLPClassifier) -> Graph:
    """64 pixels between 0 and 1, to ten probabilities and the likeliest digit."""
    graph = Graph()
    value = op(graph, "pixels", "Placeholder", dtype="float32", shape=(None, 64))
    for layer, weights, bias, last in zip(("hidden", "head"), model.coefs_, model.intercepts_, ("Relu", "Softmax")):
        value = op(graph, f"{layer}/MatMul", "MatMul", value, constant(graph, f"{layer}/weights", weights), T="float32")
        value = op(graph, f"{layer}/BiasAdd", "BiasAdd", value, constant(graph, f"{layer}/bias", bias), T="float32")
        value = op(graph, f"{layer}/{last}", last, value, T="float32")
    probabilities = op(graph, "probabilities", "Identity", value, T="float32")
    op(graph, "digit", "ArgMax", probabilities, constant(graph, "digit/axis", 1, "int32"), T="float32")
    return graph


def preprocessing() -> Graph:
    """8x8 scans of bytes, to what the classifier takes: `scaled` for light ink, and `inverted` for dark ink."""
    graph = Graph()
    scans = op(graph, "scans", "Placeholder", dtype="uint8", shape=(None, 8, 8))
    floats = op(graph, "floats", "Cast", scans, SrcT="uint8", DstT="float32")
    rows = op(graph, "rows", "Reshape", floats, constant(graph, "rows/shape", [-1, 64], "int32"), T="float32")
    scaled = op(graph, "scaled", "RealDiv", rows, constant(graph, "scaled/by", 255), T="float32")
    op(graph, "inverted", "Sub", constant(graph, "inverted/from", 1), scaled, T="float32")
    return graph


class Dense(graphtool.Module):
    def __init__(self, name: str, weights: np.ndarray, bias: np.ndarray) -> None:
        super().__init__(name=name)
        self.kernel = graphtool.Variable(weights.astype(np.float32), name=f"{name}/kernel")
        self.bias = graphtool.Variable(bias.astype(np.float32), name=f"{name}/bias")

    def apply(self, x: Any, activation: str) -> Any:
        with graphtool.name_scope(f"{self.name}/"):
            product = graphtool.raw_ops.MatMul(a=x, b=self.kernel)
            return getattr(graphtool.raw_ops, activation)(
                **{_INPUTS[activation]: graphtool.raw_ops.BiasAdd(value=product, bias=self.bias)}
            )


def save_halves(weights: list[np.ndarray], biases: list[np.ndarray], folder: Path) -> None:
    """The classifier as two SavedModels with variables: 8x8 images to 32 features, and those to the digit."""
    hidden, head = Dense("hidden", weights[0], biases[0]), Dense("head", weights[1], biases[1])

    def features(image: Any) -> dict[str, Any]:
        return {"features": hidden.apply(graphtool.raw_ops.Reshape(tensor=image, shape=[-1, 64]), "Relu")}

    def classify(features: Any) -> dict[str, Any]:
        probabilities = head.apply(features, "Softmax")
        digit = graphtool.raw_ops.ArgMax(input=probabilities, dimension=1)
        return {"digit": digit, "confidence": graphtool.raw_ops.Max(input=probabilities, axis=1)}

    for name, module, function, shape in (("features", hidden, features, (8, 8, 1)), ("head", head, classify, (32,))):
        module.serve = graphtool.function(function, input_signature=[graphtool.TensorSpec((None, *shape), "float32")])
        graphtool.saved_model.save(module, folder / name)


def save_photo(scan: np.ndarray, path: Path) -> None:
    Image.fromarray(scan).resize((64, 64), Image.Resampling.NEAREST).save(path, quality=90)


def main(folder: Path) -> None:
    pixels, labels = load_digits(return_X_y=True)
    train, test, train_labels, test_labels = train_test_split(pixels / BRIGHTEST, labels, random_state=0)
    model = MLPClassifier((32,), max_iter=1000, random_state=0).fit(train, train_labels)
    graphtool.save(product(), folder / "product.pbtxt")
    graphtool.save(preprocessing(), folder / "preprocess.pbtxt")
    graphtool.save(classifier(model), folder / "digits.pb")
    scans = np.rint(test[:SCANS] * 255).astype(np.uint8).reshape(-1, 8, 8)
    np.save(folder / "scans.npy", scans)
    np.save(folder / "dark_scans.npy", 255 - scans)
    save_photo(scans[0], folder / "two.jpg")
    save_halves(model.coefs_, model.intercepts_, folder)
    print(f"accuracy on {len(test)} held-out digits: {model.score(test, test_labels):.3f}")
    print(f"the scans show {test_labels[:SCANS].tolist()}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("models"))
