# Asks for the same accuracy in every group.
name: overall_accuracy_equality
judged_by: overall_accuracy_equality
abstract: >-
  Keep overall accuracy equality by {attribute}: each group has the same accuracy.
detail: >-
  Both "{negative}" and "{positive}" must be got right equally often for {groups}.
