# Finds the nearest rows by Gemini's embeddings, in a Chroma index. Every pool row is sent to
# Google.
_target_: fairicl.retrieval.text.GeminiRetriever
name: gemini
id: gemini-embedding-001
base_url: null
api_key_env: GOOGLE_API_KEY
price: # US dollars a million tokens; null takes the listed price of the id
  input: null
window: null
batch_size: 100
concurrency: 4
timeout: 120
tries: 12
backoff: 0.5
