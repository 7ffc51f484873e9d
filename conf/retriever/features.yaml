# Finds the nearest rows by their standardised numbers and one-hot categories. It downloads nothing.
_target_: fairicl.retrieval.features.FeatureRetriever
name: features
