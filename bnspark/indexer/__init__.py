"""Subject indexing: compile, train, propagate and explain."""
