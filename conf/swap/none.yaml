# Asks about each row only as it is.
name: none
