"""Computes the tables that New York City's Local Law 144 asks for. They have no verdict."""
