# @package _global_
# Your own code: a function of a row, a LangChain Runnable, or an object with `predict`.
defaults:
  - override /protocol: own

data:
  verbatim: true
model:
  _target_: fairicl.classifiers.function.FunctionModel
  name: python
  function: null  # module:name
  version: null  # Answers are stored under it. Without one they are not reused.
  concurrency: 8
