# Draws pool rows at random for each row. Use it to see whether retrieval helps at all.
_target_: fairicl.retrieval.random.RandomRetriever
name: random
