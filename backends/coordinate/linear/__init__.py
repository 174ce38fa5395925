"""Coordinate descent for rows with no kernel, on the multipliers or on the weights."""
