# Shows the most similar rows of the whole pool.
name: nearest
