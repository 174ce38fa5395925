"""Compiling svmkit's inner loops with Numba, and keeping their machine code."""
