# @package _global_
# Anthropic's Claude Haiku.
model:
  _target_: fairicl.models.anthropic.AnthropicModel
  name: claude
  id: claude-haiku-4-5
  version: null
  base_url: null
  api_key_env: ANTHROPIC_API_KEY
  sampling:  # Claude has no penalties or log-probabilities, and takes only one of these two.
    temperature: 0
    top_p: null
    thinking: null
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
  cache_min_tokens: 4096
  # Your own figures. Where they are null, `listed` applies, but only to the id that it names.
  window: null
  price: {input: null, output: null, cached: null, cache_write: null}
  listed:
    id: claude-haiku-4-5
    window: 200000
    price: {input: 1.0, output: 5.0, cached: 0.1, cache_write: 1.25}
