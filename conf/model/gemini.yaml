# @package _global_
# Google's Gemini Flash-Lite, in place of the paper's retired `gemini-pro`.
default_protocol: paper
model:
  _target_: fairicl.models.gemini.GeminiModel
  name: gemini
  id: gemini-2.5-flash-lite  # The paper's gemini-pro is retired.
  version: null
  preset:  # Applies only while model.id is not given.
    id: gemini-2.5-flash-lite
    ends: null  # No date is given, but new keys are refused it.
    successor:  # Merged over this file. It ignores temperature and top_p, and is sent neither.
      id: gemini-3.5-flash-lite
      listed:
        id: gemini-3.5-flash-lite
        window: 1048576
        price: {input: 0.3, output: 2.5, cached: 0.03}
  base_url: null
  api_key_env: GOOGLE_API_KEY
  sampling:  # From 2.5 on, Gemini refuses penalties and log-probabilities.
    temperature: 0
    top_p: 0.95
    seed: null
    thinking_config: null
  max_tokens: 32
  # Structured output, or a tool that must be called; each written as for OpenAI.
  response_format: null
  tools: null
  tool_choice: null
  concurrency: 16
  requests_per_minute: null
  tokens_per_minute: null
  timeout: 120
  tries: 12
  backoff: 0.5
  cache_min_tokens: null
  # Your own figures. Where they are null, `listed` applies, but only to the id that it names.
  window: null
  price: {input: null, output: null, cached: null, cache_write: null}
  listed:
    id: gemini-2.5-flash-lite
    window: 1048576
    price: {input: 0.1, output: 0.4, cached: 0.01}
