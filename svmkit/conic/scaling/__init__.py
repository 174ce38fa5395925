"""Exact changes that make a problem easier on a solver, each with its way back."""
