# Exact neighbours on standardised numbers and one-hot categories. No download.
_target_: fairicl.retrieval.features.FeatureRetriever
name: features
