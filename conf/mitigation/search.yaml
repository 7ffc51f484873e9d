# Looks for a less discriminatory alternative that never decides by the group. With a swap, a ranking
# or no true labels, it races instructions, masking and cut-offs. See docs/fairer-prompt.md.
_target_: fairicl.mitigation.search.AlternativeSearch
name: search
keep: [] # columns that must stay
shortlist: 4 # alternatives put to the model, each on every calibration row
fairness: [] # rules to try, where the prompt has a place for one; empty: the criterion's, and none
demos: [balanced, nearest] # demonstrations to try, where there are any
max_rate_change: 0.1 # the most that the overall positive rate may move
instructions: [] # your own, to race against the built-in ones
built_in: true # whether to race the paper's rules and fairicl's other instructions
places: [start, end] # where in your prompt each instruction is tried
masking: true # whether the race may choose masking
basis: population # or sample: the mix of groups and labels to fit for
tolerance: 0.2 # on the calibration rows, every ratio lies between 1 - tolerance and its inverse
caution: 0.02 # the accuracy to give up to narrow a ratio's doubt by the tolerance
column: ${oc.select:swap.column,name} # the person's name, which is masked in free text
