# @package _global_
# An OpenAI model on Azure. Give the deployment's name as `model.id`, and the resource's address as
# `model.base_url`.
model:
  _target_: fairicl.models.openai.AzureModel
  name: azure
  id: null  # Required: the deployment's name.
  version: null
  base_url: null  # Required, unless AZURE_OPENAI_ENDPOINT is set: https://RESOURCE.openai.azure.com
  api_key_env: AZURE_OPENAI_API_KEY
  api_version: null  # Else OPENAI_API_VERSION, else 2024-10-21.
  sampling:  # A model that reasons takes these only with reasoning_effort=none.
    temperature: 0
    top_p: 0.95
    logprobs: true
    top_logprobs: 5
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
  cache_hints: none
  cache_min_tokens: 1024
  # Where these are null, a deployment that is named after its model takes that model's.
  window: null
  price: {input: null, output: null, cached: null, cache_write: null}
