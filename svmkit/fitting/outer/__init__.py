"""Fits that are a loop round convex fits: majorisation, best subsets and kernel weights."""
