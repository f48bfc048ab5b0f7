"""One adapter for each model library, and the operations on whole pipelines."""
