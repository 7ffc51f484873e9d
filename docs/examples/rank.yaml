- role: system
  content: You shortlist applicants for a data analyst job, which needs SQL. {rule}
- role: user
  content: |-
    {candidates}

    Rank all the candidates, best first. Reply with their numbers alone, separated by commas.
