"""Runs a whole command: prepares its jobs, answers them as one plan, and writes and logs each."""
