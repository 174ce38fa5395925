"""Comparisons and regularisation paths."""
