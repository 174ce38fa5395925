"""Solving a program whole, and certifying its points."""
