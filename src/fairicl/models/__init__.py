"""The language models, embedding models and baselines that `model=` and `retriever=` name."""
