"""A problem to and from cvxpy, and in files for other solvers."""
