"""`tune` and `Tuned`: a grid of parameters, cross-validated."""
