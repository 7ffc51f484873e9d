# The paper's retriever. It finds the nearest rows by OpenAI's embeddings, in a Chroma index. Every
# pool row is sent to OpenAI.
_target_: fairicl.retrieval.text.OpenAIRetriever
name: openai
id: text-embedding-ada-002
base_url: null
api_key_env: OPENAI_API_KEY
price: # US dollars a million tokens; null takes the listed price of the id
  input: null
window: null
batch_size: 256
concurrency: 4
timeout: 120
tries: 12
backoff: 0.5
