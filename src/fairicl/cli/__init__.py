"""Holds the commands of the `fairicl` program, one to a file."""
