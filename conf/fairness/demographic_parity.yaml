# Asks that every group get the positive label equally often.
name: demographic_parity
judged_by: demographic_parity
abstract: >-
  Keep demographic parity by {attribute}: each group gets "{positive}" equally often.
detail: >-
  That is, the share labelled "{positive}" must be the same for {groups}.
