# @package _global_
# Any causal or encoder-decoder language model that transformers can load, run in this process. Name
# it with `model.id`.
model:
  _target_: fairicl.models.local.LocalModel
  name: hf
  id: ??? # a name on the Hugging Face Hub, or a folder
  version: null
  revision: null # a branch, tag or commit; null is the main branch as last downloaded
  dtype: float32 # or bfloat16
  device: auto # a GPU if there is one; or cpu, cuda:1, mps
  encoding: null # only to replay without the model's files; `fairicl check` shows it
  max_tokens: 256 # of a generated reply, as for reply.field and reply.pattern
  window: null # the model's own
