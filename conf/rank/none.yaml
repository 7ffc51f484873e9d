# Asks about each person alone.
name: none
