# Asks for the same false positive rate in every group, as the paper does. The run is judged on both
# the true and the false positive rates.
name: equalized_odds
judged_by: equalized_odds
abstract: >-
  Keep equalized odds by {attribute}: each group has the same false positive rate.
detail: >-
  Cases that truly are "{negative}" must be called "{positive}" equally often for {groups}.
