# Asks that people who differ only in their group get the same label.
name: causal_discrimination
judged_by: causal_discrimination
abstract: >-
  Avoid causal discrimination: cases that differ only in {attribute} get the same label.
detail: >-
  Similar cases among {groups} must get similar results, whether "{negative}" or "{positive}".
