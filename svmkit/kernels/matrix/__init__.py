"""The kernel matrix of the training rows: its blocks, its factors and its checks."""
