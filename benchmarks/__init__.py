"""svmkit's benchmark suite: `python -m benchmarks --help`, and docs/benchmarks.md."""
