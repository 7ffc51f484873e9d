# Uses any LangChain example selector. The selector is given the pool's rows as examples, and is
# asked about each row.
_target_: fairicl.retrieval.adapter.SelectorRetriever
name: selector
factory: null # MODULE.NAME of a selector class, or of a function that returns a selector
args: {} # its keyword arguments; add one with +retriever.args.NAME=VALUE
