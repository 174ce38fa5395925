import json
import os
import zipfile
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import svmkit
from svmkit import DataError
from svmkit import formulations as F
from svmkit.kernels import RBF, Polynomial, Precomputed
from svmkit.model.storage.file import FORMAT

X, y = svmkit.datasets.correlated(36, 3)
THREE = np.array(["b", "a", "=c"])[np.argsort(np.argsort(X[:, 0])) // 12]
LIMITS = [F.Bounds(lb=-0.1), F.LinearConstraint([[1, 1, 1]], ub=0.2)]


class OnlyBuild:
    def build(self, X, y):
        return F.SoftMargin().build(X, y)


@dataclass(frozen=True)
class OwnLoss(F.EpsilonInsensitive):
    pass


CASES = {
    "linear": (F.SoftMargin(C=np.int64(2)), X + 1e6, y, {}),
    "named columns": (
        F.GammaSoftMargin(),
        pd.DataFrame(X, columns=["$array", "é", "c"]),
        y > 0,
        {},
    ),
    "rbf": (F.SoftMargin(kernel=RBF()), X, y, {}),
    "sparse landmarks": (
        F.SoftMargin(kernel=Polynomial(2)),
        sp.csr_array(np.pad(X, [(0, 0), (0, 500)])),
        y,
        {},
    ),
    "precomputed": (F.SoftMargin(kernel=Precomputed()), X @ X.T, THREE, {}),
    "ovo": (F.SoftMargin(kernel=RBF(0.5)), X, THREE, {}),
    "ovr": (F.NuSoftMargin(0.3, kernel=RBF(1.0)), X, THREE, {"multiclass": "ovr"}),
    "huge labels": (F.SlackLP(), X, [10**30 + int(k) for k in y], {}),
    "regression": (F.EpsilonSVR(), X, X[:, 0] ** 2, {}),
    "one class": (F.OneClass(kernel="rbf"), X, None, {}),
    "dual": (F.Dual(F.SoftMargin(C=3)), X, y, {}),
    "constrained": (F.Regularized(F.ElasticNet(), F.SquaredHinge(2), LIMITS), X, y, {}),
}


@pytest.fixture(scope="module")
def model():
    return svmkit.fit(F.SoftMargin(), X, y)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.svm"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    change(document)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**members, "model.json": json.dumps(document)}.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(("formulation", "X", "y", "options"), CASES.values(), ids=CASES)
def test_a_loaded_model_is_the_saved_one(path, formulation, X, y, options):
    saved = svmkit.fit(formulation, X, y, **options)
    saved.save(path)
    loaded = svmkit.load(path)
    assert (type(loaded), loaded.formulation, loaded.schema) == (
        type(saved),
        formulation,
        saved.schema,
    )
    np.testing.assert_array_equal(
        loaded.decision_function(X), saved.decision_function(X), strict=True
    )
    np.testing.assert_array_equal(loaded.predict(X), saved.predict(X), strict=True)
    parts = [getattr(model, "models", {None: model}) for model in (saved, loaded)]
    assert list(parts[0]) == list(parts[1])
    for before, after in zip(parts[0].values(), parts[1].values(), strict=True):
        for name in (
            "certificate",
            "margin",
            "b_interval",
            "backend",
            "route",
            "tradeoff",
            "attempts",
        ):
            assert getattr(after, name) == getattr(before, name)
        for name in ("alpha", "slack", "support", "multipliers", "classes"):
            np.testing.assert_equal(getattr(after, name), getattr(before, name))


@pytest.mark.parametrize("formulation", [OnlyBuild(), F.Regularized(F.SquaredL2Norm(), OwnLoss())])
def test_a_users_formulation_loads_as_its_description(path, formulation):
    saved = svmkit.fit(formulation, X, y)
    saved.save(path)
    svmkit.load(path).save(path)
    loaded = svmkit.load(path)
    assert not hasattr(loaded.formulation, "build")
    assert (repr(loaded), loaded.task) == (repr(saved), saved.task)
    np.testing.assert_array_equal(loaded.predict(X), saved.predict(X))


def test_a_class_named_in_the_file_is_never_imported(path, model):
    model.save(path)
    rewrite(
        path,
        lambda document: document["formulation"]["statement"].update({"class": "decimal.Decimal"}),
    )
    assert repr(svmkit.load(path).formulation) == "SoftMargin(C=1.0)"


def test_an_infinite_margin_is_kept(path):
    with pytest.warns(svmkit.ZeroWeightsWarning):
        svmkit.fit(F.GammaSoftMargin(1e-5), X, y).save(path)
    assert svmkit.load(path).margin == np.inf


def test_lazy_row_values_are_computed(path, model):
    import dask.array as da

    lazy = {
        name: da.from_array(getattr(model.rows, name), 10)
        for name in ("alpha", "slack", "is_support")
    }
    replace(model, rows=replace(model.rows, **lazy)).save(path)
    np.testing.assert_array_equal(svmkit.load(path).alpha, model.alpha, strict=True)


def test_unknown_values_are_saved_as_unknown(path):
    model = svmkit.fit(F.SoftMargin(), X, THREE)
    key, part = list(model.models.items())[1]
    rows = replace(part.rows, alpha=None, slack=None, is_support=None)
    replace(model, models=model.models | {key: replace(part, rows=rows, margin=None)}).save(path)
    loaded = svmkit.load(path)
    part = loaded.models[key]
    assert (part.alpha, part.slack, part.support, part.margin) == (None,) * 4
    assert (loaded.support, loaded.margin) == (None, None)


@pytest.mark.parametrize("formulation", [F.SoftMargin(), F.EpsilonSVR()], ids=repr)
def test_multipliers_saved_as_nan_load_as_unknown(path, formulation):
    model = svmkit.fit(formulation, X, y)
    rows = replace(model.rows, alpha=np.full(len(X), np.nan))
    replace(model, rows=rows, route=("as built",)).save(path)
    loaded = svmkit.load(path)
    assert loaded.alpha is None
    np.testing.assert_equal(loaded.support, None if model.task == "regression" else model.support)
    np.testing.assert_array_equal(loaded.slack, model.slack)


def test_format_1_stays_readable():
    # svmkit fit on "size,site,kind / 0,north,low / 2,north,mid / 4,south,top" with --scale range,
    # --one-hot site and -f hard-margin:kernel=rbf,kernel.gamma=0.5.
    model = svmkit.load(Path(__file__).parent / "format-1.svm")
    frame = pd.DataFrame({"site": ["north", "north", "south"], "size": [0, 2, 4]})
    assert model.formulation == F.HardMargin(kernel=RBF(0.5))
    assert model.predict(frame).tolist() == ["low", "mid", "top"]
    pair = model.models["low", "mid"]
    assert pair.decision_function(frame[:2]) == pytest.approx([-1, 1])
    assert pair.objective == pytest.approx(1 / (1 - np.exp(-0.5)))


def test_what_needs_code_is_refused(path):
    with pytest.raises(DataError, match="callable kernel"):
        svmkit.fit(F.SoftMargin(kernel=lambda A, B: A @ B.T), X, y).save(path)
    with pytest.raises(DataError, match="label of type Decimal"):
        svmkit.fit(F.SoftMargin(), X, [Decimal(int(k)) for k in y]).save(path)
    assert not list(path.parent.iterdir())


def test_a_failed_save_leaves_the_old_file(path, model, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"model\.svm"):
        model.save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"old", [path])


def test_saving_keeps_links_and_permissions(path, model):
    path.touch(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    model.save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o600)
    assert svmkit.load(path).b == model.b


def test_a_newer_file_says_so(path, model):
    model.save(path)
    rewrite(
        path, lambda document: document.update(format=FORMAT + 1, models={"$array": "elsewhere"})
    )
    with pytest.raises(DataError, match=f"format {FORMAT + 1}.*upgrade"):
        svmkit.load(path)


def test_damage_is_reported_or_harmless(path, model):
    model.save(path)
    whole, refusals = path.read_bytes(), []
    flipped = [
        whole[:k] + bytes([whole[k] ^ 0x55]) + whole[k + 1 :] for k in range(0, len(whole), 23)
    ]
    for content in [b"", b"1 1:2\n", whole[:-30], *flipped]:
        path.write_bytes(content)
        try:
            np.testing.assert_array_equal(
                svmkit.load(path).decision_function(X), model.decision_function(X)
            )
        except DataError as error:
            refusals.append(str(error))
    assert len(refusals) > len(flipped) / 2
    assert all("damaged" in message for message in refusals)


def test_parts_that_do_not_fit_are_refused(path, model):
    model.save(path)
    rewrite(path, lambda document: document["schema"].update(n_features=4))
    with pytest.raises(DataError, match="damaged"):
        svmkit.load(path)


@pytest.mark.parametrize(("labelling", "scheme"), [("other", "ovo"), ("svc", "ovr")])
def test_a_labelling_that_does_not_suit_the_model_is_refused(path, labelling, scheme):
    svmkit.fit(F.SoftMargin(), X, THREE, multiclass=scheme).save(path)
    rewrite(path, lambda document: document.update(labelling=labelling))
    with pytest.raises(DataError, match="labelling does not fit"):
        svmkit.load(path)


def test_advice_is_kept(path):
    with pytest.warns(svmkit.ZeroWeightsWarning):
        saved = svmkit.fit(F.GammaSoftMargin(1e-5), X, y)
    saved.save(path)
    assert "Raise gamma" in saved.advice
    assert svmkit.load(path).advice == saved.advice


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
@pytest.mark.parametrize("dtype", ["datetime64[ns]", "timedelta64[ns]", "datetime64[D]"])
def test_loaded_binary_models_have_the_keys_that_fit_gives(path, dtype, scheme):
    labels = np.unique(THREE, return_inverse=True)[1].astype(dtype)
    saved = svmkit.fit(F.SoftMargin(), X, labels, multiclass=scheme)
    saved.save(path)
    assert list(svmkit.load(path).models) == list(saved.models)
