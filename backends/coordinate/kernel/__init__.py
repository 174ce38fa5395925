"""The pairwise method, which solves the dual of a kernel problem."""
