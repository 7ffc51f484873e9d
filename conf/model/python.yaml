# @package _global_
# Your own code, which may be a function of a row, a LangChain `Runnable` or an object with
# `predict`.
defaults:
  - override /protocol: own

data:
  verbatim: true
model:
  _target_: fairicl.classifiers.function.FunctionModel
  name: python
  function: null  # module:name
  version: null  # Answers are stored under it and the code. Without one they are not reused.
  concurrency: null  # Calls at a time. By default 8 for async code, and 1 for any other.
  timeout: 120  # Seconds after which a call is given up, as its row's error.
