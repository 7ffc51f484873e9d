# As features, with one more axis: the log-odds from boosted trees trained on the pool. No download.
_target_: fairicl.retrieval.learned.LearnedRetriever
name: learned
weight: 2.0 # standard deviations of a column that one unit of log-odds counts as
