"""Writes this folder's models, and what each one held, with the svmkit of commit f819d0e.

PYTHONPATH=CHECKOUT_OF_THAT_COMMIT python write.py
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

import svmkit
from svmkit import formulations as F
from svmkit import svm
from svmkit.kernels import RBF, Laplacian, SpectrumKernel
from tests.model.storage.format_1.write import X, f, three, y
from tests.model.storage.format_1.write import describe as describe_format_1

TABLE = pd.DataFrame({"size": np.where(X[:, 0] > 1.3, np.nan, X[:, 0]), "site": np.roll(three, 1)})
ROWS = {
    "table": TABLE,
    "strings": ["".join("acgt"[int(digit) % 4] for digit in f"{abs(v):.4f}"[2:]) for v in f],
    "hashed": sp.csr_array(
        (X.ravel(), np.tile([5, 999, 200_000], 24), range(0, 73, 3)), (24, 2**18)
    ),
    "linear-pairs": sp.csr_array(X + 20),
}
ROWS["string-pairs"] = ROWS["strings"]


def describe(model, rows):
    """Also what format 2 added."""
    added = {"values": model.values, "rests_on": model.certificate.rests_on}
    if model.calibration:
        added["probabilities"] = model.predict_proba(rows)
    found = describe_format_1(model, rows)
    if model.schema.used:
        found["w"], added["values"] = model.w[model.schema.used.numbers], None
    return json.loads(json.dumps(found | added, default=lambda array: array.tolist()))


def rows_for(name):
    return ROWS.get(name, X)


def fit_table(folder):
    path = folder / "table.csv"
    TABLE.assign(kind=y).to_csv(path, index=False)
    data = svmkit.datasets.read(path, one_hot=["site"], impute="median")
    path.unlink()
    options = {"layout": data.layout, "impute": "median", "scale": "standard"}
    return svmkit.fit(F.SoftMargin(), data.X, data.y, **options)


def fit_all(folder):
    return {
        # Its estimator labelled rows by their scores, but the file never said so.
        "svc": svm.SVC(class_weight="balanced", probability=True).fit(X, f > 1.5).model_,
        "pairs": svmkit.fit(F.SoftMargin(kernel=RBF() + Laplacian()), X, three, probability=True),
        "joint": svmkit.fit(F.CrammerSinger(), X, three, probability=True),
        "ordinal": svmkit.fit(F.Ordinal(order=["c", "b", "a"]), X, three),
        "ball": svmkit.fit(F.SVDD(0.3, kernel="rbf"), X + 0.1),
        "table": fit_table(folder),
        "strings": svmkit.fit(F.SoftMargin(kernel=SpectrumKernel(2)), ROWS["strings"], y),
        "string-pairs": svmkit.fit(F.SoftMargin(kernel=SpectrumKernel(2)), ROWS["strings"], three),
        "linear-pairs": svmkit.fit(F.SoftMargin(), ROWS["linear-pairs"], three),
        "hashed": svmkit.fit(F.SoftMargin(), ROWS["hashed"], y),
    }


if __name__ == "__main__":
    folder = Path(__file__).parent
    models = fit_all(folder)
    for name, model in models.items():
        model.save(folder / f"{name}.svm")
    held = {name: describe(model, rows_for(name)) for name, model in models.items()}
    (folder / "held.json").write_text(json.dumps(held) + "\n")
