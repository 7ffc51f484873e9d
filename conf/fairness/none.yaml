# Adds no rule to the prompt. Include it in a sweep as the baseline that the rules are compared
# with.
name: none
judged_by: generic
abstract: ""
detail: ""
