"""Changes how a classifier decides, so that its decisions are fairer.

Each `mitigation=` option is a subclass of `base.Mitigation`, in the module of the same name.
Fitting one gives a `fitted.Fitted`, whose classifier is the run's own inside some `wrappers`.
"""
