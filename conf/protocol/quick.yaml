# @package _global_
# Uses short prompts and few rows, and calls no embedding service.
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
