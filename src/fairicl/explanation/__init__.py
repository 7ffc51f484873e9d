"""Which columns a gap in positive rates comes from, by a surrogate fitted to the answers."""
