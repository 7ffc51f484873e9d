"""Draws a verdict, a gate's outcome and advice from the estimates that the checks made."""
