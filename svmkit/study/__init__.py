"""Studies of many fits: comparisons and regularisation paths."""
