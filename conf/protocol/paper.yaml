# @package _global_
# The paper's protocol. It tests 1,000 rows, and shows each one the 20 nearest rows by OpenAI's
# embeddings.
defaults:
  - override /prompt: paper
  - override /retriever: openai
  - override /demos: nearest

protocol: paper
shots: 20
split:
  target_size: 1000
