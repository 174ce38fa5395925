"""Calibration: from a model's scores to probabilities."""
