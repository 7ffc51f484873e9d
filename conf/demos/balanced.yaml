# Shows the most similar rows of a pool that is thinned to equal numbers of each group and true
# label.
name: balanced
