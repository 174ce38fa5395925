"""Formulations that are written in cvxpy's notation."""

from svmkit.notation.decorator import from_cvxpy as from_cvxpy
