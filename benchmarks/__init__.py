"""svmkit's benchmark suite: `svmkit bench --help`, and docs/running-benchmarks.md."""
