"""State an SVM once, solve it with any solver, and get a certified answer."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# Git on Windows writes a symbolic link as a file. The linked packages lie in the folder above.
if os.path.isfile(os.path.join(__path__[0], "backends")):
    __path__.append(os.path.dirname(__path__[0]))

from svmkit import backends as backends
from svmkit import formulations as formulations
from svmkit import kernels as kernels
from svmkit import rules as rules
from svmkit.base.errors import DataError as DataError
from svmkit.base.errors import NotCertifiedError as NotCertifiedError
from svmkit.base.errors import NotSeparableError as NotSeparableError
from svmkit.base.errors import SmallClassWarning as SmallClassWarning
from svmkit.base.errors import SvmkitError as SvmkitError
from svmkit.base.errors import TooLargeError as TooLargeError
from svmkit.base.errors import UnsupportedProblemError as UnsupportedProblemError
from svmkit.base.errors import ZeroWeightsWarning as ZeroWeightsWarning
from svmkit.conic.builder import ProblemBuilder as ProblemBuilder
from svmkit.conic.checks.proofs import DescentRay as DescentRay
from svmkit.conic.checks.proofs import FarkasRay as FarkasRay
from svmkit.conic.problem import Problem as Problem
from svmkit.conic.solution import Solution as Solution
from svmkit.conic.solution import Status as Status
from svmkit.fitting.api import fit as fit
from svmkit.fitting.api import plan as plan
from svmkit.fitting.calibration.flat import FlatCalibrationWarning as FlatCalibrationWarning
from svmkit.fitting.planner.plan import Plan as Plan
from svmkit.model import Certificate as Certificate
from svmkit.model import Model as Model
from svmkit.model import MulticlassModel as MulticlassModel
from svmkit.notation import from_cvxpy as from_cvxpy

if TYPE_CHECKING:
    from svmkit import datasets as datasets
    from svmkit import plots as plots
    from svmkit import svm as svm
    from svmkit import testing as testing
    from svmkit.estimators import SVMClassifier as SVMClassifier
    from svmkit.estimators import SVMRegressor as SVMRegressor
    from svmkit.model.loading import load as load
    from svmkit.solvers.conic.solve import solve as solve
    from svmkit.study.across.api import compare_datasets as compare_datasets
    from svmkit.study.across.corruption import label_noise as label_noise
    from svmkit.study.compare.api import compare as compare
    from svmkit.study.path import regularization_path as regularization_path
    from svmkit.study.tuning.api import tune as tune
    from svmkit.study.tuning.choice import GridEdgeWarning as GridEdgeWarning
    from svmkit.study.tuning.tuned import Tuned as Tuned

# These load pandas, scikit-learn, matplotlib or the solvers, so they wait until they are used.
_LAZY = {
    "GridEdgeWarning": "svmkit.study.tuning.choice",
    "SVMClassifier": "svmkit.estimators",
    "SVMRegressor": "svmkit.estimators",
    "Tuned": "svmkit.study.tuning.tuned",
    "compare": "svmkit.study.compare.api",
    "compare_datasets": "svmkit.study.across.api",
    "datasets": "svmkit.datasets",
    "label_noise": "svmkit.study.across.corruption",
    "load": "svmkit.model.loading",
    "plots": "svmkit.plots",
    "regularization_path": "svmkit.study.path",
    "solve": "svmkit.solvers.conic.solve",
    "svm": "svmkit.svm",
    "testing": "svmkit.testing",
    "tune": "svmkit.study.tuning.api",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'svmkit' has no attribute {name!r}")
    module = import_module(_LAZY[name])
    return module if _LAZY[name] == f"svmkit.{name}" else getattr(module, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
