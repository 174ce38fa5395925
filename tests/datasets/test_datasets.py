import gzip
import tracemalloc

import numpy as np
import pytest

import svmkit
from svmkit import DataError, TooLargeError, datasets, svm
from svmkit.formulations import SVDD, CrammerSinger, EpsilonSVR, HardMargin, Ordinal, SoftMargin


@pytest.fixture
def write(tmp_path):
    def write(text, name="data"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", ["two_blobs", "separable", "overlapping"])
def test_worked_examples_equal_the_reference_files(name, data_dir):
    table = np.loadtxt(data_dir / "worked" / f"{name}.csv", delimiter=",", skiprows=1)
    X, y = getattr(datasets, name)()
    np.testing.assert_allclose(X, table[:, :2], rtol=0, atol=1e-15)
    np.testing.assert_array_equal(y, table[:, 2])


def test_two_blobs_gives_the_textbook_hyperplane():
    model = svmkit.fit(HardMargin(), *datasets.load("two_blobs"))
    assert [*model.w, model.b] == pytest.approx([0.2934309, 0.2995557, 0.0228711], abs=1e-7)


def test_correlated_follows_its_recipe():
    X, y = datasets.correlated(50_000, 5)
    assert (y == 1).sum() == 20_000
    noise = np.vstack([X[y == k] - X[y == k].mean(axis=0) for k in (-1, 1)])
    covariance = np.cov(noise.T)
    assert np.linalg.eigvalsh(covariance) ** 0.5 == pytest.approx(np.logspace(-1, 0, 5), rel=0.02)
    shift = (X[y == 1].mean(axis=0) - X[y == -1].mean(axis=0)) / 2
    assert shift @ np.linalg.solve(covariance, shift) == pytest.approx(1, rel=0.05)


def test_correlated_is_seeded_and_can_be_separable():
    X, y = datasets.correlated(300, 4, seed=1, separable=True)
    np.testing.assert_array_equal(X, datasets.correlated(300, 4, seed=1, separable=True)[0])
    assert not np.array_equal(X, datasets.correlated(300, 4, seed=2, separable=True)[0])
    assert svmkit.fit(HardMargin(), X, y).score(X, y) == 1


def test_correlated_holds_one_copy():
    tracemalloc.start()
    X, _ = datasets.correlated(100_000, 50)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * X.nbytes


@pytest.mark.parametrize(
    ("name", "shape"), [("breast_cancer", (569, 30)), ("iris", (150, 4)), ("diabetes", (442, 10))]
)
def test_bundled_sets(name, shape):
    X, y = datasets.load(name)
    assert (X.shape, y.shape) == (shape, shape[:1])


def test_unknown_names_and_options_are_refused():
    with pytest.raises(DataError, match=r"No such file.*breast_cancer"):
        datasets.load("breast-cancer")
    with pytest.raises(DataError, match="Unknown option 'labels'"):
        datasets.load("iris", labels=1)
    with pytest.raises(DataError, match="drop= does not apply"):
        datasets.load("iris", drop=1)


def test_a_test_file_takes_the_training_files_index_base(write):
    train = write("1 0:2 2:2\n-1 1:1\n", "train")
    X, y = datasets.load(train)
    X_test, _ = datasets.load(write("1 1:3 2:7\n"), like=train)
    assert X.toarray().tolist() == [[2, 0, 2], [0, 1, 0]]
    assert X_test.toarray().tolist() == [[0, 3, 7]]
    assert svmkit.fit(SoftMargin(), X, y).decision_function(X_test) == pytest.approx([5 / 3])


@pytest.mark.parametrize(("text", "row"), [("1 1:5\n", [5, 0, 0]), ("1\n", [0, 0, 0])])
def test_a_test_file_may_be_narrower(write, text, row):
    train = write("1 1:2 3:2\n-1 2:1\n", "train")
    assert datasets.load(write(text), like=train)[0].toarray().tolist() == [row]


@pytest.fixture
def wider(write):
    """A training file of three classes, and a test file with two further features."""
    rows = "1 1:2 3:2\n2 2:1\n3 1:-1 2:3\n1 1:3 3:1\n2 2:1 3:0.5\n3 1:-2 2:2\n"
    return write(rows, "train"), write("1 2:2 5:1\n2 1:1 4:0.5\n")


@pytest.mark.parametrize(
    "formulation", [SoftMargin(kernel="rbf"), EpsilonSVR(kernel="laplacian"), SVDD()], ids=repr
)
def test_cut_rows_are_refused_where_the_scores_would_change(wider, formulation):
    train, test = wider
    data = datasets.read(train)
    model = svmkit.fit(formulation, data.X, data.y, layout=data.layout)
    with pytest.raises(DataError, match=r"n_features=5 .*widened\(5\)"):
        datasets.load(test, like=model)
    with pytest.warns(UserWarning, match=r"Cut off 2 features.*RBF.*n_features=5"):
        X, _ = datasets.load(test, like=train)
    for rows in (X, X[:1], X.copy()):
        with pytest.raises(DataError, match="would change this model's scores"):
            model.predict(rows)
    for like in (train, data, model):
        X, _ = datasets.load(test, like=like, n_features=5)
        assert X.toarray().tolist() == [[0, 2, 0, 0, 1], [1, 0, 0, 0.5, 0]]


@pytest.mark.filterwarnings("ignore:.*Cut off")
@pytest.mark.parametrize(
    "formulation", [SoftMargin(), SoftMargin(kernel="poly"), Ordinal(), CrammerSinger()], ids=repr
)
def test_cut_rows_give_the_same_scores_by_products(wider, formulation):
    train, test = wider
    data = datasets.read(train)
    model = svmkit.fit(formulation, data.X, data.y, layout=data.layout)
    expected = model.widened(5).decision_function(datasets.read(test, model).X)
    for like in (train, model):
        assert model.decision_function(datasets.load(test, like)[0]) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:.*Cut off")
def test_estimators_and_comparisons_refuse_cut_rows_too(wider):
    train, test = datasets.load(wider[0]), datasets.load(wider[1], like=wider[0])
    assert len(svm.LinearSVC().fit(*train).predict(test[0])) == 2
    for estimator in (svm.SVC(), svm.SVR(), svm.OneClassSVM()):
        with pytest.raises(DataError, match="would change this model's scores"):
            estimator.fit(*train).predict(test[0])
    for scale in (None, "maxabs"):
        linear = svmkit.compare(*train, [SoftMargin()], ["auto"], test=test, scale=scale)
        assert linear.frame["test_score"].notna().all()
        with pytest.raises(DataError, match="would change this model's scores"):
            svmkit.compare(*train, [SoftMargin(kernel="rbf")], ["auto"], test=test, scale=scale)


def test_index_zero_after_a_one_based_training_file(write):
    train, test = write("1 1:2\n-1 2:1\n", "train"), write("1 1:1\n1 0:5\n")
    with pytest.raises(DataError, match=r"Line 2 has the index 0.*index_base=0"):
        datasets.load(test, like=train)
    assert datasets.load(test, like=train, index_base=0)[0].toarray().tolist() == [
        [0, 1, 0],
        [5, 0, 0],
    ]


def test_svmlight_as_people_save_it(write):
    text = "\ufeff# made by hand\r\n+1 qid:3 1:0.5\t2:1e0 # first\r\n\r\n-1\r\n"
    X, y = datasets.load(write(gzip.compress(text.encode()), "data.GZ"))
    assert (X.toarray().tolist(), y.tolist()) == ([[0.5, 1], [0, 0]], [1, -1])
    assert (X.indices.dtype, y.dtype.kind) == (np.int32, "i")


@pytest.mark.parametrize("index", [2**31, 10**12, 10**30])
def test_a_huge_index_is_refused_with_its_size_and_the_way_out(write, index):
    with pytest.raises(TooLargeError, match=rf"{index:,}.*2,147,483,647.*Renumber"):
        datasets.load(write(f"1 1:1\n-1 {index}:1\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 1:1\n\n-1 3:1 2:1\n", "Line 3.*sorted"),
        ("1 1:1\ncat 1:2\n", "Line 2, 'cat 1:2'"),
        ("1 1:1\n1 1:0,5\n", "Line 2"),
        ("# note\n1 1:1\n1\n-1 2:nan\n", "Feature 2 on line 4 is nan"),
        ("1 1:1\nnan 1:2\n", "label on line 2"),
        ("\n \n", "empty"),
    ],
)
def test_a_bad_svmlight_line_is_named(write, text, message):
    with pytest.raises(DataError, match=message):
        datasets.load(write(text))


def test_a_truncated_download_is_refused(write):
    with pytest.raises(DataError, match="cannot be read"):
        datasets.load(write(gzip.compress(b"1 1:1\n" * 999)[:-9], "data.gz"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1, 2 1:0.5 2:2\n2, 3 1:3\n", "Line 1 has several labels"),
        ("1 1:0.5\n2,3 1:3\n", "Line 2 has several labels"),
        ("1,2, 1:0.5 2:2\n2,3 1:30\n1,3 2:45\n", "Line 1 has several labels"),
        ("1 2 1:0.5\n2 3 1:3\n", "Line 1 has several labels"),
        ("1_11 1:1\n11_1 1:2\n", "'1_11' is not a finite number"),
        ("1 1:1_0\n2 1:2\n", "Line 1.*underscore"),
        ("1 1_0:1\n2 1:2\n", "Line 1.*underscore"),
        ("1 1:1\n2 1:0x10\n", "Line 2"),
        ("1 1:1\n2 1:٢\n", "Line 2"),
        ("1.1 1:1\n1.10 1:2\n", "'1.1' on line 1 and '1.10' on line 2 are the same number"),
        (f"{2**53} 1:1\n{2**53 + 1} 1:2\n", "the same number"),
        ("1 1:1\n1:2\n", "Line 2 has no label"),
    ],
)
def test_svmlight_text_that_could_be_misread_is_refused(write, text, message):
    with pytest.raises(DataError, match=message):
        datasets.load(write(text))


def test_an_svmlight_file_whose_pairs_look_like_times(write):
    X, y = datasets.load(write("1 2:30\n-1 1:15\n"))
    assert (X.toarray().tolist(), y.tolist()) == ([[0, 30], [15, 0]], [1, -1])


def test_svmlight_rows_to_predict_may_lack_labels(write):
    train = datasets.read(write("1 1:2 2:2\n-1 2:1\n", "train"))
    data = datasets.read(write("1:4\n-1 2:5\n"), train)
    assert data.X.toarray().tolist() == [[4, 0], [0, 5]]
    assert (data.y.tolist(), data.labelled.tolist()) == ([-1], [1])
    with pytest.warns(UserWarning, match="Empty lines were skipped"):
        assert datasets.load(write("1:4\n\n2:5\n"), train)[1] is None


@pytest.mark.parametrize(
    "text",
    [
        '[{"a": 1, "y": 0}]',
        '{"a": 1, "y": 0}\n{"a": 2, "y": 1}',
        '[\n {\n  "a": 1\n }\n]',
        "[[1, 2]]",
    ],
)
def test_json_is_named(write, text):
    with pytest.raises(DataError, match="This is JSON"):
        datasets.load(write(text))
