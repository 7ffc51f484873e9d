# The nearest rows of a pool thinned to equal group x label cells.
name: balanced
