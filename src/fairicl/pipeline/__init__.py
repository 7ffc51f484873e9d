"""Rows in, decisions out: the parts that `fairicl.experiment` joins."""
