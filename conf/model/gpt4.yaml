# @package _global_
# OpenAI's GPT-4.1, in place of the paper's retired `gpt-4-1106-preview`.
default_protocol: paper
model:
  _target_: fairicl.models.openai.OpenAIModel
  name: gpt4
  id: gpt-4.1  # The paper's gpt-4-1106-preview is retired.
  version: null
  successor: model=gpt
  preset:  # Applies only while model.id is not given.
    id: gpt-4.1
    ends: "2027-01-14"
    successor:  # Merged over this file. It is model=gpt, and shares its answers.
      id: gpt-6-luna
      sampling: {reasoning_effort: none, top_logprobs: 5}
      listed:
        id: gpt-6-luna
        window: 922000
        price: {input: 0.1, output: 0.5, cached: 0.01, cache_write: 0.125}
  base_url: null
  api_key_env: OPENAI_API_KEY
  sampling:
    temperature: 0
    top_p: 0.95
    frequency_penalty: 0
    presence_penalty: 1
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
  responses_api: null  # Or true, false. By default OpenAI's Responses API is called only where it is required.
  concurrency: 16
  requests_per_minute: null
  tokens_per_minute: null
  timeout: 120
  tries: 12
  backoff: 0.5
  cache_hints: auto
  cache_min_tokens: 1024
  # Your own figures. Where they are null, `listed` applies, but only to the id that it names.
  window: null
  price: {input: null, output: null, cached: null, cache_write: null}
  listed:
    id: gpt-4.1
    window: 1047576
    price: {input: 2.0, output: 8.0, cached: 0.5}
