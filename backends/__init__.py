"""Backends: the adapters between svmkit and solvers. A line in `registry.BUILTINS` enrols one."""

from svmkit.backends.auto import Auto as Auto
from svmkit.backends.base import Backend as Backend
from svmkit.backends.base import Result as Result
from svmkit.backends.base import Settings as Settings
from svmkit.backends.clarabel import Clarabel as Clarabel
from svmkit.backends.coordinate import Coordinate as Coordinate
from svmkit.backends.cvxopt import CVXOPT as CVXOPT
from svmkit.backends.cvxpy import CVXPY as CVXPY
from svmkit.backends.method import Method as Method
from svmkit.backends.method_backend import MethodBackend as MethodBackend
from svmkit.backends.osqp import OSQP as OSQP
from svmkit.backends.qpsolvers import QPSolvers as QPSolvers
from svmkit.backends.registry import backend_names as backend_names
from svmkit.backends.registry import builtin_names as builtin_names
from svmkit.backends.registry import get_backend as get_backend
from svmkit.base.deadline import Deadline as Deadline
from svmkit.risk.answer import Answer as Answer
from svmkit.risk.traits import Trait as Trait
