"""svmkit's own compiled solver."""
