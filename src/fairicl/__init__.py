"""Measure and improve the fairness of language-model classifiers."""
