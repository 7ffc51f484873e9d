# Names the definition of fairness, and says in one sentence what must be equal.
name: abstract
