# @package _global_
# Any chat model that LangChain's `init_chat_model` knows. Name it as `model.id=PROVIDER:NAME`.
model:
  _target_: fairicl.models.langchain.LangChainModel
  name: langchain
  id: null  # Required: PROVIDER:NAME, as ollama:llama3.2
  version: null
  base_url: null
  api_key_env: null  # With none, the integration reads its usual variable.
  sampling:  # Arguments of the integration's class.
    temperature: 0
    top_p: null
    logprobs: null
    top_logprobs: null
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
  window: null
  price: {input: null, output: null, cached: null, cache_write: null}
