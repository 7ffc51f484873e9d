# @package _global_
# Llama 2 70B Chat, which the paper used, hosted by Replicate.
default_protocol: paper
model:
  _target_: fairicl.models.replicate.ReplicateModel
  name: llama2
  id: meta/llama-2-70b-chat
  version: null
  base_url: null
  api_key_env: REPLICATE_API_TOKEN
  sampling:  # The model has no frequency penalty, and the paper's was 0.
    temperature: 0.01
    top_p: 0.95
    presence_penalty: 1
    seed: null
  max_tokens: 64  # It tends to say a sentence before the label.
  concurrency: 8
  requests_per_minute: null
  tokens_per_minute: null
  timeout: 300
  tries: 12
  backoff: 0.5
  cache_min_tokens: null
  # Your own figures. Where they are null, `listed` applies, but only to the id that it names.
  window: null
  price: {input: null, output: null, cached: null, cache_write: null}
  listed:
    id: meta/llama-2-70b-chat
    window: 4096
    price: {input: 0.65, output: 2.75}
