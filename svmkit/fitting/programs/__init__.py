"""Fitting a formulation that states its own conic problem."""
