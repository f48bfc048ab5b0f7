"""The source of every figure in docs/benchmarks.md. Run `python -m benchmarks` from the root."""
