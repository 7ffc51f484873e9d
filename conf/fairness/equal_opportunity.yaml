# Asks for the same true positive rate in every group.
name: equal_opportunity
judged_by: equal_opportunity
abstract: >-
  Keep equal opportunity by {attribute}: each group has the same true positive rate.
detail: >-
  Cases that truly are "{positive}" must be found equally often for {groups}.
