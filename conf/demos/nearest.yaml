# The nearest rows of the whole pool.
name: nearest
