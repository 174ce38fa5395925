"""The hard margin on two blobs with every solver, and a plain QP in two variables.

Run it to write hard_margin.png to the current folder.
"""

import matplotlib.pyplot as plt
import numpy as np

import svmkit
from svmkit import plots
from svmkit.datasets import two_blobs
from svmkit.formulations import HardMargin

np.set_printoptions(precision=7, suppress=True)

# One formulation, five solvers, one answer.
X, y = two_blobs()
models = {
    backend: svmkit.fit(HardMargin(), X, y, backend=backend)
    for backend in ("cvxopt", "cvxpy", "osqp", "qpsolvers", "clarabel")
}
for backend, model in models.items():
    print(f"{backend:<10} w = {model.w}, b = {model.b:.7f}, support rows {model.support}")
score = model.decision_function([[-2, -2]])[0]
print(f"f(-2, -2) = {score:.7f}")

# What each solver was handed.
print(HardMargin().build(X, y))

# The solvers take any convex QP: minimise ½x₁² - 4x₁ + x₂² - 1.5x₂ + 42, then with x₂ - x₁ ≥ 0.5.
P, q = np.diag([1.0, 2.0]), [-4.0, -1.5]
free = svmkit.solve(svmkit.Problem.qp(P, q, constant=42))
constrained = svmkit.solve(svmkit.Problem.qp(P, q, G=[[1, -1]], h=[-0.5], constant=42))
for name, solution in (("free", free), ("constrained", constrained)):
    print(f"{name:<12} x = {solution.x}, value {solution.objective:.7g}")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
plots.boundary(model, X, y, ax=left)
plots.problem(constrained.problem, constrained, ax=right)
figure.savefig("hard_margin.png")
