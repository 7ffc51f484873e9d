# @package _global_
# The paper's protocol: the 20 nearest rows by OpenAI embeddings, for 1,000 test rows.
defaults:
  - override /prompt: paper
  - override /retriever: openai
  - override /demos: nearest

protocol: paper
shots: 20
split:
  target_size: 1000
