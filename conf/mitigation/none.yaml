# The model's own labels.
name: none
