"""Linear algebra that reads the same on dense and on sparse arrays."""
