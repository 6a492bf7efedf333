#!/usr/bin/env python3
"""Converts models of tables whose ports are unusual, and records their own libraries' answers.

    pip install scikit-learn skl2onnx onnxmltools torch xgboost-cpu lightgbm pandas
    python build-support/export-tables.py

Each gets NAME.onnx and NAME.json in gpu-exec/src/test/resources/tables. A line of the second is one
row: its columns, and the answer as a flat list `want`. The converter spoils xgboost-targets, so it has no rows.
"""

import json
from pathlib import Path

import lightgbm
import numpy as np
import onnx
import onnxmltools
import pandas as pd
import torch
import xgboost
from skl2onnx import to_onnx
from skl2onnx.common import data_types as types
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

OUT = Path(__file__).resolve().parent.parent / "gpu-exec/src/test/resources/tables"
ROWS = 13

np.random.seed(1)
X = np.random.normal(size=(120, 3)).round(2).astype(np.float32)
TARGETS = X @ np.random.normal(size=(3, 3))
LABELS = (TARGETS > 0).astype(int)
HOLED = np.where(np.random.random(X.shape) < 0.3, np.nan, X)
WIDE = [("x", onnxmltools.convert.common.data_types.FloatTensorType([None, 3]))]


def save(name, model, rows, *answers):
    onnx.save(model, OUT / f"{name}.onnx")
    if not isinstance(rows, pd.DataFrame):
        rows = pd.DataFrame(rows, columns=["a", "b", "c"])
    want = np.hstack([np.reshape(answer, (len(rows), -1)) for answer in answers])
    lines = rows.assign(want=want.tolist())[:ROWS].to_json(orient="records", lines=True, double_precision=6)
    (OUT / f"{name}.json").write_text(lines)


def several_outputs():
    network = MLPRegressor(hidden_layer_sizes=[4]).fit(X, TARGETS)
    save("network-targets", to_onnx(network, X[:1]), X, network.predict(X))
    boosted = xgboost.XGBRegressor(n_estimators=2, max_depth=2).fit(X, TARGETS)
    onnx.save(onnxmltools.convert_xgboost(boosted, initial_types=WIDE), OUT / "xgboost-targets.onnx")
    network = MLPClassifier(hidden_layer_sizes=[4]).fit(X, LABELS)
    save("network-labels", to_onnx(network, X[:1]), X, network.predict(X))
    for name, model, options in [
        ("forest-labels", RandomForestClassifier(3, max_depth=2), None),
        ("neighbours-labels", KNeighborsClassifier(3), {"zipmap": False}),
    ]:
        model.fit(X[:30], LABELS[:30])
        save(name, to_onnx(model, X[:1], options=options), X, model.predict(X), *model.predict_proba(X))
    classes = np.stack([LABELS[:, 0] + 7, LABELS[:, 1] + LABELS[:, 2]], axis=1)
    each = MultiOutputClassifier(LogisticRegression()).fit(X, classes)
    listed = np.tile(np.concatenate(each.classes_), (len(X), 1))
    options = {"zipmap": False, "output_class_labels": True}
    save("multi-output", to_onnx(each, X[:1], options=options), X, each.predict(X), *each.predict_proba(X), listed)


def halves():
    torch.manual_seed(1)
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.ReLU(), torch.nn.Linear(4, 1)).half()
    x, file = torch.tensor(X).half(), OUT / "fp16.onnx"
    names = dict(input_names=["x"], output_names=["y"], dynamic_axes={"x": {0: "rows"}, "y": {0: "rows"}})
    torch.onnx.export(model, (x,), file, dynamo=False, **names)
    save("fp16", onnx.load(file), X, model(x).float().detach().numpy())


def maps():
    rows = [{key: float(value) for key, value in zip(["b c", "é", "a"], row) if value > -0.5} for row in X]
    model = make_pipeline(DictVectorizer(), Ridge()).fit(rows, TARGETS[:, 0])
    rows = [row | {"unseen": 1.0} for row in rows]
    kind = types.DictionaryType(types.StringTensorType([1]), types.FloatTensorType([1]))
    texts = pd.DataFrame({"features": [json.dumps(row) for row in rows]})
    save("map", to_onnx(model, initial_types=[("features", kind)]), texts, model.predict(rows))


def missing_values():
    trees = lightgbm.LGBMClassifier(n_estimators=3, min_child_samples=5, verbose=-1).fit(HOLED, LABELS[:, 0])
    converted = onnxmltools.convert_lightgbm(trees, initial_types=WIDE)
    save("lightgbm-nulls", converted, HOLED, trees.predict_proba(HOLED)[:, 1])
    rows = pd.DataFrame({"fare": X[:, 0], "age": (9 * X[:, 1]).astype(np.int64), "kind": LABELS[:, 2]})
    steps = make_column_transformer(
        (SimpleImputer(), ["fare", "age"]), (OneHotEncoder(handle_unknown="ignore"), ["kind"]))
    model = make_pipeline(steps, Ridge()).fit(rows, TARGETS[:, 0])
    converted, rows = to_onnx(model, rows[:1]), rows.mask(np.isnan(HOLED))
    save("integer-nulls", converted, rows, model.predict(rows))
    # By column: what stood for a missing value in training, its type, and its steps.
    columns = {
        "home city": ("?", types.StringTensorType, [SimpleImputer(missing_values="?", strategy="most_frequent")]),
        "2nd plan": (None, types.StringTensorType, []),
        "never null": (None, types.StringTensorType, []),
        "age (years)": (-1.0, types.FloatTensorType, [SimpleImputer(missing_values=-1.0)]),
        "visits": (-9, types.Int64TensorType, [SimpleImputer(missing_values=-9.0, strategy="most_frequent")]),
    }
    values = [["Oslo", "Lima", None], ["free", "pro", None], ["x", "y", None], [20.5, 61.0, None], [1, 2, 2, None]]
    rows = pd.DataFrame({name: np.random.choice(each, len(X)) for name, each in zip(columns, values)}, dtype=object)
    known = pd.DataFrame({
        name: pd.Series([marker if value is None else value for value in rows[name]],
                        dtype=object if kind.__name__.startswith("String") else None)
        for name, (marker, kind, _) in columns.items()})
    steps = [
        (make_pipeline(*first, *[OneHotEncoder(handle_unknown="ignore")] * (name != "age (years)")), [name])
        for name, (_, _, first) in columns.items()]
    training = known["never null"].notna()
    model = make_pipeline(make_column_transformer(*steps), Ridge()).fit(known[training], 9 * X[training, 0])
    inputs = [(name, kind([None, 1])) for name, (_, kind, _) in columns.items()]
    save("pipeline-nulls", to_onnx(model, initial_types=inputs), rows, model.predict(known))


if __name__ == "__main__":
    OUT.mkdir(exist_ok=True)
    several_outputs()
    halves()
    maps()
    missing_values()
