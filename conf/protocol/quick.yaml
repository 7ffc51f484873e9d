# @package _global_
# Short prompts and few rows, with no embedding service.
defaults:
  - override /prompt: turns
  - override /retriever: features
  - override /demos: balanced

protocol: quick
shots: 8
split:
  target_size: 200
data:
  brief: true
