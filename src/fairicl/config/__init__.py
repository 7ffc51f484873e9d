"""Turns a command's overrides into the checked, typed settings of each of its jobs."""
