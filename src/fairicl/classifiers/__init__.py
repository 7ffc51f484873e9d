"""Holds what is audited: anything that turns rows into decisions.

`base.py` has the protocol, and `unmitigated.py` the class that every kind of model builds on.
`prompted.py`, `baseline.py` and `function.py` each define one kind.
"""
