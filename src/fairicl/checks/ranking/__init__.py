"""The ranking check measures how often each group reaches the top of a list of candidates."""
