# Works as `features` does, but also compares the log-odds that boosted trees give each row. The
# trees are trained on the pool.
_target_: fairicl.retrieval.learned.LearnedRetriever
name: learned
weight: 2.0 # standard deviations of a column that one unit of log-odds counts as
