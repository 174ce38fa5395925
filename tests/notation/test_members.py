"""A formulation in cvxpy notation works wherever a built-in one does, and gives the same model."""

import pickle

import cvxpy as cp
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV

import svmkit
from svmkit import DataError
from svmkit import formulations as F
from svmkit.kernels import RBF
from tests.notation.forms import Costly, Joint, Novelty, Soft, Thickest, Tube, hinge
from tests.support import assert_same_model, blobs, close, each_backend, noisy_plane

pytestmark = pytest.mark.usefixtures("both_ways")

X, y, WEIGHT = noisy_plane("classification")
TARGETS = noisy_plane("regression")[1]
THREE = np.array(["a", "b", "c"])[np.digitize(TARGETS, [-1, 1.5])]
UNSEEN = np.random.default_rng(9).normal(size=(20, 5))

TWINS = {
    "classification": (Soft, F.SoftMargin, X, y),
    "maximum": (Thickest, F.RobustDiscrimination, *blobs(d=5, separable=True)),
    "regression": (Tube, F.EpsilonSVR, X, TARGETS),
    "one class": (Novelty, F.OneClass, X[:59] + 2, None),
    "joint": (Joint, F.CrammerSinger, X, THREE),
    "joint on two classes": (Joint, F.CrammerSinger, X, y),
}


@each_backend
@pytest.mark.parametrize("name", TWINS)
def test_it_gives_the_model_of_its_twin(name, backend):
    own, twin, rows, targets = TWINS[name]
    model = svmkit.fit(own(), rows, targets, backend)
    assert_same_model(model, svmkit.fit(twin(), rows, targets), UNSEEN)
    assert model.certificate.rests_on == "duality bound"
    assert model.route in svmkit.plan(own(), rows, targets, backend).routes


@pytest.mark.parametrize("name", TWINS)
def test_with_a_kernel_it_gives_the_model_of_its_twin_after_saving(name, tmp_path):
    own, twin, rows, targets = TWINS[name]
    svmkit.fit(own(kernel=RBF(0.2)), rows, targets).save(tmp_path / "model.svm")
    model = svmkit.load(tmp_path / "model.svm")
    assert_same_model(model, svmkit.fit(twin(kernel=RBF(0.2)), rows, targets), UNSEEN)
    assert repr(model.formulation) == repr(own(kernel=RBF(0.2)))


@pytest.mark.parametrize("kernel", [None, "rbf"])
@pytest.mark.parametrize(
    "options",
    [
        {"sample_weight": WEIGHT},
        {"class_weight": "balanced", "multiclass": "ovr"},
        {"sample_weight": WEIGHT, "n_jobs": 2},
    ],
    ids=["weights", "balanced, against the rest", "jobs"],
)
def test_weights_and_many_classes(options, kernel):
    model, twin = (svmkit.fit(f(kernel=kernel), X, THREE, **options) for f in (Soft, F.SoftMargin))
    assert_same_model(model, twin, UNSEEN)
    assert len(model.values["xi"]) == 3


def test_sparse_rows_precomputed_kernels_and_no_intercept():
    twin = svmkit.fit(F.SoftMargin(intercept=False), X, THREE)
    assert_same_model(svmkit.fit(Soft(intercept=False), sp.csr_array(X), THREE), twin, UNSEEN)
    gram = svmkit.fit(Soft(intercept=False, kernel="precomputed"), X @ X.T, THREE)
    assert_allclose(gram.decision_function(UNSEEN @ X.T), twin.decision_function(UNSEEN), atol=1e-6)


def test_the_objective_is_the_expression_at_the_named_values():
    model = svmkit.fit(Soft(C=2), X, y)
    w, b, xi = (model.values[name] for name in ("w", "b", "xi"))
    assert model.objective == close(w @ w / 2 + 2 * xi.sum(), 1e-14)
    assert_allclose(xi, np.maximum(1 - y * (X @ w + b), 0), atol=1e-12)
    joint = svmkit.fit(Joint(), X, THREE)
    assert joint.values["w"].shape == (5, 3)
    assert_allclose(joint.decision_function(X), X @ joint.w.T + joint.b)


@pytest.mark.parametrize("options", [{"raw": True}, {"refine": False}], ids=str)
def test_a_solver_alone_is_judged_by_a_bound(options):
    model = svmkit.fit(Soft(), X, y, "clarabel", **options)
    assert model.certificate.rests_on == "duality bound"
    assert model.certificate.bound <= svmkit.fit(F.SoftMargin(), X, y).objective * (1 + 1e-12)
    assert "refined" not in model.route


@pytest.mark.parametrize("n", [30, 900])
@pytest.mark.parametrize("total", [cp.sum, cp.sum_squares, cp.max], ids=["sum", "squares", "max"])
def test_an_optimum_of_0_is_certified(total, n):
    no_penalty = svmkit.from_cvxpy(
        lambda X, y, w, b: cp.Problem(cp.Minimize(total(hinge(X, y, w, b))))
    )
    assert svmkit.fit(no_penalty(), *blobs(n, separable=True)).objective < 1e-12


def test_without_a_relative_gap_the_certificate_rests_on_residuals():
    @svmkit.from_cvxpy(task="regression")
    def Exact(X, y, w, b):
        return cp.Problem(cp.Minimize(cp.sum_squares(y - X @ w - b)))

    certificate = svmkit.fit(Exact(), X[:4], TARGETS[:4]).certificate
    assert certificate.objective < 1e-20
    assert (certificate.rests_on, certificate.bound) == ("residuals", -np.inf)
    assert "no duality bound" in repr(certificate)


def test_a_tiny_objective_is_not_taken_for_0():
    rows, labels = blobs(separable=True)
    twin = svmkit.fit(F.HardMargin(), 1e8 * rows, labels)
    assert svmkit.fit(Soft(), 1e8 * rows, labels).objective == close(twin.objective)


def test_a_large_constant_or_a_far_target_does_not_loosen_the_gap():
    @svmkit.from_cvxpy
    def Raised(X, y, w, b):
        return cp.Problem(cp.Minimize(1e12 + cp.sum_squares(w) / 2 + cp.sum(hinge(X, y, w, b))))

    assert_allclose(svmkit.fit(Raised(), X, y, "osqp").w, svmkit.fit(Soft(), X, y).w, atol=1e-6)
    for n in (60, 900):
        rows, targets, _ = noisy_plane("regression", n)
        targets[0] = 1e11 if n > 100 else 1e8
        twin = svmkit.fit(F.EpsilonSVR(), rows, targets)
        assert_allclose(svmkit.fit(Tube(), rows, targets).w, twin.w, atol=1e-4)


def test_a_sparse_penalty_gives_exact_zeros_and_warns_of_no_weights():
    @svmkit.from_cvxpy
    def Sparse(X, y, w, b, C=1.0):
        return cp.Problem(cp.Minimize(cp.norm1(w) + C * cp.sum(hinge(X, y, w, b))))

    twin = svmkit.fit(F.L1SoftMargin(0.1), X * [1, 0.1, 1, 1, 1], y)
    assert 0 < np.count_nonzero(twin.w) < 5
    assert (svmkit.fit(Sparse(0.1), X * [1, 0.1, 1, 1, 1], y).w != 0).tolist() == (
        twin.w != 0
    ).tolist()
    with pytest.warns(svmkit.ZeroWeightsWarning):
        svmkit.fit(Sparse(1e-4), X, y)


class TestSide:
    side = {"cost": WEIGHT + 0.1, "unused": THREE}  # noqa: RUF012

    def test_pairs_of_classes_slice_it(self):
        twin = svmkit.fit(F.SoftMargin(), X, THREE, sample_weight=WEIGHT + 0.1)
        assert_same_model(svmkit.fit(Costly(), X, THREE, side=self.side), twin, UNSEEN)

    def test_rows_of_no_weight_leave_it(self):
        kept = np.arange(len(y)) % 4 > 0
        model = svmkit.fit(Costly(), X, y, side=self.side, sample_weight=1.0 * kept)
        twin = svmkit.fit(F.SoftMargin(), X, y, sample_weight=(WEIGHT + 0.1) * kept)
        assert_same_model(model, twin, UNSEEN)

    def test_folds_and_searches_slice_it(self):
        seen = []

        @svmkit.from_cvxpy
        def Spy(X, y, w, b, first, C=1.0):
            seen.append(np.array_equal(first, X[:, :1]))
            return Costly.function(X, y, w, b, np.ones(len(y)), C)

        table = svmkit.compare(X, THREE, [Spy()], ["auto"], cv=3, side={"first": X[:, :1]})
        search = GridSearchCV(svmkit.SVMClassifier(Spy()), {"formulation__C": [0.1, 1]}, cv=2)
        search.fit(X, y, first=X[:, :1])
        assert table.frame.cv_mean.notna().all()
        assert all(seen)
        # A fit of three classes may read two pairs beforehand, to see whether a batch suits it.
        assert 4 * 3 + 5 <= len(seen) <= 4 * 5 + 5

    def test_a_path_takes_it(self):
        path = svmkit.regularization_path(Costly(), X, y, values=[0.1, 1], side=self.side)
        twin = svmkit.fit(F.SoftMargin(0.1), X, y, sample_weight=WEIGHT + 0.1)
        assert path.models[0].objective == close(twin.objective)

    @pytest.mark.parametrize(
        ("side", "message"),
        [
            (None, "needs the side data 'cost'"),
            ({"cots": WEIGHT}, "needs the side data 'cost'.*It got: 'cots'"),
            ({"cost": WEIGHT[1:]}, r"X has 60 rows, but side\['cost'\] has the shape \(59,\)"),
            (WEIGHT, "side must be a dict"),
            ({"cost": pd.Series(WEIGHT)[::-1]}, "in another order"),
            ({"cost": np.ma.masked_equal(WEIGHT, 0)}, "masked"),
        ],
    )
    def test_bad_side_data_is_refused(self, side, message):
        with pytest.raises(DataError, match=message):
            svmkit.fit(Costly(), pd.DataFrame(X), y, side=side)

    def test_an_estimator_refuses_a_keyword_that_is_no_side_data(self):
        with pytest.raises(TypeError, match="sample_weights"):
            svmkit.SVMClassifier(Soft()).fit(X, y, sample_weights=WEIGHT)


def test_it_is_a_value_that_pickles():
    assert pickle.loads(pickle.dumps(Soft(C=2, kernel="rbf"))) == Soft(2, kernel=RBF())
    assert Costly(cost=WEIGHT) == Costly(cost=WEIGHT.copy()) != Costly(cost=2 * WEIGHT)
    assert repr(Costly(cost=WEIGHT)) == "Costly(C=1.0, cost=<60 values>)"
    assert Soft.__doc__ == "The C-SVM."


def penalised(X, y, w, b, penalty=cp.norm1):
    return cp.Problem(cp.Minimize(penalty(w) + cp.sum(hinge(X, y, w, b))))


def test_without_the_decorator_and_with_an_atom_as_its_parameter():
    model = svmkit.fit(svmkit.from_cvxpy(penalised)(), X, y)
    assert pickle.loads(pickle.dumps(model)).formulation == model.formulation
    assert "norm1" in repr(model)


def feature_learning(w):
    S = cp.Variable((5, 5), PSD=True)
    return cp.matrix_frac(w, S), [cp.trace(S) <= 1]


def perspective(w):
    s = cp.Variable(nonneg=True)
    return cp.perspective(cp.sum_squares(w), s), [s <= 1]


@pytest.mark.parametrize("penalty", [feature_learning, perspective])
def test_other_ways_to_write_the_squared_norm(penalty):
    @svmkit.from_cvxpy
    def Roundabout(X, y, w, b):
        cost, constraints = penalty(w)
        return cp.Problem(cp.Minimize(cost / 2 + cp.sum(hinge(X, y, w, b))), constraints)

    assert svmkit.fit(Roundabout(), X, y).objective == close(svmkit.fit(Soft(), X, y).objective)


@pytest.mark.filterwarnings("ignore:Power atom")
def test_a_degenerate_tower_of_cones_gets_a_bound_from_one_call():
    @svmkit.from_cvxpy
    def Powers(X, y, w, b):
        loss = cp.sum(cp.power(hinge(X, y, w, b), 1.37))
        return cp.Problem(cp.Minimize(cp.sum_squares(w) + loss))

    model = svmkit.fit(Powers(), X, y, "clarabel")
    assert (model.certificate.rests_on, len(model.attempts)) == ("duality bound", 1)
    slack = np.maximum(1 - y * model.decision_function(X), 0)
    assert model.objective == close(model.w @ model.w + (slack**1.37).sum(), 1e-12)


def test_the_function_cannot_change_the_rows_or_its_parameters_for_later_fits():
    @svmkit.from_cvxpy
    def Careless(X, y, w, b, shift=np.ones(5)):  # noqa: B008
        X += shift
        y *= -1
        return Costly.function(X - shift, -y, w, b, np.ones(len(y)))

    rows, labels = X.copy(), y.copy()
    assert_same_model(svmkit.fit(Careless(), rows, labels), svmkit.fit(Soft(), X, y), UNSEEN)
    assert (rows == X).all()
    assert (labels == y).all()


def test_plots_and_comparisons():
    plt.switch_backend("Agg")
    forms = [Soft(), Joint(), F.TwinSVM(), F.Ordinal(order="a<b<c"), F.SoftMargin()]
    table = svmkit.compare(X[:, :2], THREE, forms, ["clarabel"])
    assert table.frame.status.tolist() == ["optimal"] * 5
    assert len(svmkit.plots.side_by_side(table.models, X[:, :2], THREE)) == 5
    assert svmkit.regularization_path(Joint(), X, THREE, values=[0.1, 1]).plot().lines
    plt.close("all")


def test_a_point_just_outside_a_ball_is_moved_inside_and_not_solved_again():
    @svmkit.from_cvxpy
    def Distances(X, y, w, b):
        slack = cp.Variable(len(y), nonneg=True)
        cost = cp.sum(cp.inv_pos(cp.multiply(y, X @ w + b) + slack)) + cp.sum(slack)
        return cp.Problem(cp.Minimize(cost), [cp.norm(w) <= 1])

    model = svmkit.fit(Distances(), *svmkit.datasets.correlated(400, 20), "clarabel")
    assert len(model.attempts) == 1
    assert model.certificate.rests_on == "duality bound"
    assert np.linalg.norm(model.w) <= 1 + 1e-9
