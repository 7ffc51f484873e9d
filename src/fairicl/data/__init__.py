"""Reads tables of people, and prepares their rows, groups, labels and splits for an audit."""
