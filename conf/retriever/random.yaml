# Pool rows drawn at random for each row: the control.
_target_: fairicl.retrieval.random.RandomRetriever
name: random
