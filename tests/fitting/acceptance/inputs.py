"""The hard inputs. Each is a C-SVM or an SVR, with a tame twin that has the same optimal f."""

from dataclasses import dataclass, replace

import numpy as np

from tests.support import blobs

EPSILON = 0.1
N, D = 72, 3


@dataclass(frozen=True, eq=False)
class Case:
    """`gamma` is for the paths that have an RBF kernel. If `is_flat`, the optimum is w = 0."""

    task: str
    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    C: float = 1.0
    gamma: float = 0.3
    tame: "Case | None" = None
    is_flat: bool = False

    def hardened(self, **changes):
        return replace(self, tame=self, **changes)


def classes(separable=False):
    return Case("classification", *blobs(N, D, seed=1, separable=separable), np.ones(N))


def targets(noise=0.3):
    random = np.random.default_rng(2)
    X = random.normal(size=(N, D))
    return Case("regression", X, X @ [1, 2, 3] + noise * random.uniform(-1, 1, N), np.ones(N))


def beginning_with(values, *first):
    return np.concatenate([first, values[len(first) :]])


def far_targets(*far):
    case = targets()
    case = replace(case, y=beginning_with(case.y, *50 * np.sign(far)))
    return case.hardened(y=beginning_with(case.y, *far))


def conflict(case, weight):
    """Rows 0 and 1 are equal, and have opposite labels or targets."""
    X, y = beginning_with(case.X, np.zeros(D), np.zeros(D)), beginning_with(case.y, 1, -1)
    case = replace(case, X=X, y=y, weight=beginning_with(case.weight, 300, 300))
    return case.hardened(weight=beginning_with(case.weight, weight, weight))


def conflict_under_huge_C():
    """With equal weights, nothing shows before the fit that the conflict will swamp the rest."""
    case = classes(separable=True)
    X = beginning_with(case.X, *[case.X.mean(axis=0)] * 2)
    return replace(case, X=X, C=1e3).hardened(C=1e9)


def repeated(case):
    """The second half repeats the first. Its twin has each row once, at twice the weight."""
    X, y = np.tile(case.X[: N // 2], (2, 1)), np.tile(case.y[: N // 2], 2)
    case = replace(case, X=X, y=y, weight=np.repeat([2.0, 0.0], N // 2))
    return case.hardened(weight=np.ones(N))


def absent_junk(case):
    """Rows of weight 0 that would ruin the fit if they counted."""
    case = replace(case, weight=beginning_with(case.weight, 0, 0))
    y = case.y if case.task == "classification" else beginning_with(case.y, 1e15, -1e15)
    return case.hardened(y=y, X=beginning_with(case.X, *case.X[2:4]))


def heavy_rows(case):
    """Rows that the model would miss if they were light, and so end up on a kink."""
    missed = -case.y[2:4] if case.task == "classification" else case.y[2:4] + 1
    y = np.r_[case.y[:2], missed, case.y[4:]]
    case = replace(case, y=y, weight=beginning_with(case.weight, 1, 1, 1e4, 1e4))
    return case.hardened(weight=beginning_with(case.weight, 1, 1, 1e13, 1e13))


def steep(case, C, gamma=0.3):
    """No row has a loss at the optimum, so a larger C changes nothing."""
    return replace(case, C=1e6, gamma=gamma).hardened(C=C)


def outvoted():
    """Each place has two rows of one class and one of the other."""
    X, y = np.repeat(classes().X[: N // 3], 3, axis=0), np.resize([1.0, 1.0, -1.0], N)
    return Case("classification", X, y, np.ones(N), is_flat=True)


def unbalanced(C, gamma):
    case = classes()
    return replace(case, y=np.where(np.arange(N) % 4 == 1, -1.0, 1.0), C=C, gamma=gamma)


CASES = {
    "classes": classes(),
    "targets": targets(),
    "a far target": far_targets(-1e13),
    "far targets on both sides": far_targets(1e7, -1e9, 1e11),
    "conflicting labels": conflict(classes(), 1e9),
    "conflicting targets": conflict(targets(), 1e9),
    "conflicting labels and huge C": conflict_under_huge_C(),
    "repeated rows": repeated(classes()),
    "zero weights": absent_junk(classes()),
    "far targets of weight 0": absent_junk(targets()),
    "huge weights on labels": heavy_rows(classes()),
    "huge weights on targets": heavy_rows(targets()),
    "huge C": steep(classes(separable=True), 1e12),
    "huge C and a tube": steep(targets(noise=0.08), 1e12),
    "huge C and tiny gamma": steep(classes(separable=True), 1e13, gamma=1e-4),
    "tiny C": replace(classes(), C=1e-6),
    "tiny C and gamma": unbalanced(1e-6, 1e-4),
    "huge gamma": replace(classes(), gamma=1e4),
    "w = 0 by majority": outvoted(),
    "w = 0 in a tube": replace(targets(), y=targets().y / 200, is_flat=True),
    "shifted columns": replace(classes(), X=classes().X + 1e9),
    "shifted columns and huge C": replace(
        classes(separable=True), X=classes(separable=True).X + 1e6, C=1e10
    ),
    "shifted targets": replace(targets(), y=targets().y + 1e8),
}
