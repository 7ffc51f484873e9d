# Asks for the same ratio of false negatives to false positives in every group.
name: treatment_equality
judged_by: treatment_equality
abstract: >-
  Keep treatment equality by {attribute}: each group has the same ratio of false negatives to false positives.
detail: >-
  A wrong "{negative}" and a wrong "{positive}" must be in the same balance for {groups}.
