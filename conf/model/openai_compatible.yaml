# @package _global_
# A server that speaks OpenAI's protocol, such as vLLM, llama.cpp or Ollama. Give `model.id` and
# `model.base_url`.
model:
  _target_: fairicl.models.openai.CompatibleModel
  name: openai_compatible
  id: null  # Required: the name that the server knows the model by.
  version: null
  base_url: null  # Required: as http://localhost:8000/v1
  api_key_env: null  # No key is sent unless this names a variable.
  auth: bearer
  sampling:
    temperature: 0
    top_p: 0.95
    frequency_penalty: 0
    # The paper's is 1. llama.cpp applies it to the prompt too, and so against the last labels shown.
    presence_penalty: 0
    logprobs: true
    top_logprobs: 10
    seed: null
    reasoning_effort: null
  max_tokens: 32
  max_tokens_name: null  # Or max_tokens, max_completion_tokens: what the server calls it.
  # Structured output, or a tool that must be called; each written as for OpenAI.
  response_format: null
  tools: null
  tool_choice: null
  responses_api: null  # Set it to true to call OpenAI's Responses API.
  concurrency: 16
  requests_per_minute: null
  tokens_per_minute: null
  timeout: 120
  tries: 12
  backoff: 0.5
  cache_hints: none
  cache_min_tokens: null
  window: null
  price: {input: null, output: null, cached: null, cache_write: null}
