# Rows are asked only as they are.
name: none
