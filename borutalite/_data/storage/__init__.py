"""The `Storage` protocol, and its dense and sparse implementations. See also `partitioned`."""
