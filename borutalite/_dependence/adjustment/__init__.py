"""Transformations of a dataset after which its rows are exchangeable under the null."""
