# @package _global_
# A small open model that runs in this process, and needs no key. For other local models, use
# `model=hf`.
model:
  _target_: fairicl.models.local.LocalModel
  name: smollm
  id: HuggingFaceTB/SmolLM2-135M-Instruct
  version: null
  # Pinned, so that stored answers can be replayed with no weights and no network.
  revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
  dtype: float32 # or bfloat16
  device: auto # a GPU if there is one; or cpu, cuda:1, mps
  max_tokens: 256 # of a generated reply, as for reply.field and reply.pattern
  window: null # the model's own
