#!/usr/bin/env python3
"""Trains the test models, exports them to ONNX, and records their own libraries' answers.

    micromamba create -y -p target/exporters -c conda-forge \
        scikit-learn skl2onnx pytorch-cpu=2.9.1 onnxscript onnxruntime
    ORT_DISABLE_TELEMETRY=1 target/exporters/bin/python build-support/export-models.py [NAME...]

Each model gets a folder in gpu-exec/src/test/resources/models, with model.onnx and cases.json.
A line of cases.json is one row, {"inputs": {name: value}, "outputs": {name: value}}. A value is a
scalar where the row has one, else a flat array, or an object for ZipMap. NaN is written as null.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime.quantization import quantize_dynamic
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.cluster import KMeans
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from torch import nn

MODELS = Path(__file__).resolve().parent.parent / "gpu-exec/src/test/resources/models"
CASES = 37  # Prime, so that no batch size divides it.
TRAINING_ROWS = 400
FEATURES = 6
EXPORTERS = {}


def exporter(function):
    EXPORTERS[function.__name__.replace("_", "-")] = function
    return function


def features(rows, width=FEATURES):
    return np.random.normal(size=(rows, width)).astype(np.float32)


def target(x):
    return x @ np.linspace(-1, 2, x.shape[1]) + np.sin(x[:, 0])


def classes(x):
    return np.digitize(target(x), [-1, 1])


def plain(value):
    """A row's value as JSON has it, in the fewest digits that give the same float back."""
    if isinstance(value, dict):
        return {str(key): plain(entry) for key, entry in value.items()}
    flat = np.asarray(value).ravel()
    if flat.dtype.kind == "f":
        items = [None if np.isnan(item) else float(str(np.float32(item))) for item in flat]
    else:
        items = flat.tolist()
    return items[0] if len(items) == 1 else items


def write_cases(folder, inputs, outputs):
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    with open(folder / "cases.json", "w", encoding="utf-8") as file:
        for row in range(CASES):
            case = {
                side: {port.name: plain(column[row]) for port, column in zip(ports, columns, strict=True)}
                for side, ports, columns in [("inputs", graph.input, inputs), ("outputs", graph.output, outputs)]
            }
            print(json.dumps(case, ensure_ascii=False), file=file)


def export_sklearn(folder, model, answers, x=None):
    x = features(CASES) if x is None else x
    onnx.save(to_onnx(model, x[:1], name=folder.name), folder / "model.onnx")
    write_cases(folder, [x], answers(model, x))


def predictions(model, x):
    return [model.predict(x)]


def labels_and_probabilities(model, x):
    return [model.predict(x), [dict(zip(model.classes_, row)) for row in model.predict_proba(x)]]


@exporter
def linear_regression(folder):
    x = features(TRAINING_ROWS)
    export_sklearn(folder, LinearRegression().fit(x, target(x)), predictions)


@exporter
def logistic_regression(folder):
    x = features(TRAINING_ROWS)
    labels = np.array(["low", "middle", "high"])[classes(x)]
    export_sklearn(folder, LogisticRegression().fit(x, labels), labels_and_probabilities)


@exporter
def sklearn_mlp(folder):
    x = features(TRAINING_ROWS)
    model = make_pipeline(StandardScaler(), MLPClassifier((16, 8), max_iter=2000))
    export_sklearn(folder, model.fit(x, classes(x)), labels_and_probabilities)


@exporter
def k_means(folder):
    model = KMeans(5).fit(features(TRAINING_ROWS))
    export_sklearn(folder, model, lambda model, x: [model.predict(x), model.transform(x)])


@exporter
def pca(folder):
    export_sklearn(folder, PCA(3).fit(features(TRAINING_ROWS)), lambda model, x: [model.transform(x)])


@exporter
def forest(folder):
    x = features(TRAINING_ROWS)
    model = RandomForestClassifier(7, max_depth=4).fit(x, classes(x))
    export_sklearn(folder, model, labels_and_probabilities)


@exporter
def nearest_neighbors(folder):
    x = features(TRAINING_ROWS)
    export_sklearn(folder, KNeighborsRegressor().fit(x, target(x)), predictions)


@exporter
def boosted_trees(folder):
    def with_gaps(x):
        return np.where(np.random.random(x.shape) < 0.15, np.float32("nan"), x)

    x = features(TRAINING_ROWS)
    model = HistGradientBoostingRegressor(max_iter=12, max_depth=3).fit(with_gaps(x), target(x))
    export_sklearn(folder, model, predictions, with_gaps(features(CASES)))


@exporter
def one_hot_pipeline(folder):
    def table(rows, cities):
        cities, plans = np.random.choice(cities, rows), np.random.choice(["free", "paid"], rows)
        return np.array([cities, plans, features(rows, 1)[:, 0]], dtype=object).T

    known = ["Oslo", "São Paulo", "東京"]
    x = table(TRAINING_ROWS, known)
    stays = (x[:, 0] == "Oslo") * 1.0 + (x[:, 1] == "paid") + x[:, 2].astype(float) > 1
    columns = ColumnTransformer(
        [("strings", OneHotEncoder(handle_unknown="ignore"), [0, 1]), ("numbers", StandardScaler(), [2])]
    )
    model = make_pipeline(columns, LogisticRegression()).fit(x, np.where(stays, "stays", "leaves"))
    inputs = [
        ("city", StringTensorType([None, 1])),
        ("plan", StringTensorType([None, 1])),
        ("usage", FloatTensorType([None, 1])),
    ]
    onnx.save(to_onnx(model, initial_types=inputs, name=folder.name), folder / "model.onnx")
    x = table(CASES, known + ["Atlantis"])
    write_cases(folder, [x[:, 0], x[:, 1], x[:, 2]], labels_and_probabilities(model, x))


def save_torch(path, model, x, names, fixed_rows=None, **options):
    if not fixed_rows and options.get("dynamo", True):
        options["dynamic_shapes"] = [{0: "batch"}]
    elif not fixed_rows:
        options["dynamic_axes"] = {name: {0: "batch"} for name in names}
    example = (x[: fixed_rows or 3],)
    torch.onnx.export(model, example, path, input_names=names[:1], output_names=names[1:], verbose=False, **options)
    exported = onnx.load(path, load_external_data=False)
    for node in exported.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of whoever ran this.
    path.write_bytes(exported.SerializeToString())


def write_torch_cases(folder, model, x):
    """Each row is a batch of its own, which is what defines a model that mixes rows."""
    with torch.no_grad():
        rows = [model(row[None]) for row in x]
    rows = [row if isinstance(row, tuple) else (row,) for row in rows]
    write_cases(folder, [x.numpy()], [torch.cat(column).numpy() for column in zip(*rows)])


def export_torch(folder, model, x, names=("features", "scores"), **options):
    save_torch(folder / "model.onnx", model.eval(), x, list(names), **options)
    write_torch_cases(folder, model, x)


def small_mlp():
    return nn.Sequential(nn.Linear(FEATURES, 16), nn.ReLU(), nn.Linear(16, 3))


def mlp_of_every_layer():
    model = nn.Sequential(
        *[nn.Linear(16, 32), nn.ReLU(), nn.BatchNorm1d(32)],
        *[nn.Linear(32, 32), nn.LayerNorm(32), nn.GELU()],
        *[nn.Linear(32, 32), nn.LayerNorm(32), nn.GELU(approximate="tanh"), nn.Dropout()],
        *[nn.Linear(32, 5), nn.Softmax(dim=1)],
    )
    model(torch.randn(64, 16) * 3)  # Gives the batch norm statistics of its own.
    return model


@exporter
def torch_mlp(folder):
    export_torch(folder, mlp_of_every_layer(), torch.randn(CASES, 16), ["features", "probabilities"])


@exporter
def torch_mlp_traced(folder):
    """The older exporter keeps weights in the model, and shares equal ones through Identity."""
    x = torch.randn(CASES, 16)
    export_torch(folder, mlp_of_every_layer(), x, ["features", "probabilities"], dynamo=False, opset_version=20)


class CosineTopK(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("items", nn.functional.normalize(torch.randn(100, 16)))

    def forward(self, query):
        return tuple(torch.topk(nn.functional.normalize(query) @ self.items.T, 3))


@exporter
def cosine_top_k(folder):
    export_torch(folder, CosineTopK(), torch.randn(CASES, 16), ["query", "scores", "indices"])


@exporter
def fixed_batch(folder):
    export_torch(folder, small_mlp(), torch.randn(CASES, FEATURES), fixed_rows=4)


class Centered(nn.Module):
    def __init__(self):
        super().__init__()
        self.mlp = small_mlp()

    def forward(self, x):
        return self.mlp(x - 0.5 * x.mean(dim=0, keepdim=True))


@exporter
def mixes_rows(folder):
    export_torch(folder, Centered(), torch.randn(CASES, FEATURES))


class QuantizedLinear(nn.Module):
    """In PyTorch, the arithmetic that quantize_dynamic gives a linear layer."""

    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        weight_step = self.layer.weight.abs().max() / 64
        weights = torch.round(self.layer.weight / weight_step)
        low, high = x.min().clamp(max=0), x.max().clamp(min=0)
        step = (high - low) / 255
        zero = torch.round(-low / step)
        levels = (torch.round(x / step) + zero).clamp(0, 255) - zero
        return levels @ weights.T * (step * weight_step) + self.layer.bias


@exporter
def quantized(folder):
    model, x = small_mlp().eval(), torch.randn(CASES, FEATURES)
    with tempfile.TemporaryDirectory() as scratch:
        exact = Path(scratch) / "model.onnx"
        save_torch(exact, model, x, ["features", "scores"], dynamo=False)
        # Without the last bit, sums of two products cannot saturate on a CPU that lacks VNNI.
        quantize_dynamic(exact, folder / "model.onnx", reduce_range=True)
    write_torch_cases(folder, nn.Sequential(QuantizedLinear(model[0]), model[1], QuantizedLinear(model[2])), x)


class Cnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            *[nn.Conv2d(1, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)],
            *[nn.Conv2d(4, 4, 3, padding=1), nn.SiLU(), nn.AdaptiveAvgPool2d(1)],
        )
        self.head = nn.Linear(4, 3)

    def forward(self, image):
        return self.head(self.layers(image).view(image.size(0), -1))


@exporter
def cnn(folder):
    export_torch(folder, Cnn(), torch.randn(CASES, 1, 6, 6), ["image", "scores"])


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.positions = nn.Embedding(50, 8), nn.Embedding(5, 8)
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True)

    def forward(self, tokens):
        x = self.words(tokens) + self.positions(torch.arange(tokens.size(1)))
        x = self.layer(x, src_key_padding_mask=tokens == 0)
        return x[:, 0] + x.mean(dim=1)


def export_transformer(folder, **options):
    tokens = torch.randint(1, 50, (CASES, 5))
    tokens[::3, 3:] = 0
    export_torch(folder, Transformer(), tokens, ["tokens", "pooled"], **options)


@exporter
def transformer(folder):
    export_transformer(folder)


@exporter
def transformer_traced(folder):
    export_transformer(folder, dynamo=False, opset_version=14)


def main():
    torch.backends.mha.set_fastpath_enabled(False)  # Its fused operator has no ONNX form.
    for name in sys.argv[1:] or EXPORTERS:
        if name not in EXPORTERS:
            sys.exit(f"there is no model {name}; choose from {', '.join(EXPORTERS)}")
        np.random.seed(1)
        torch.manual_seed(1)
        folder = MODELS / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        EXPORTERS[name](folder)


if __name__ == "__main__":
    main()
