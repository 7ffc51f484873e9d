# Names the criterion, and says in one sentence what must be equal.
name: abstract
