# Shows each demonstration as a turn of a chat, and names the features only once. This takes far
# fewer tokens, and small models can follow the pattern. Rows have no angle brackets here, because
# brackets pull a small model toward a label that starts with one.
name: turns
layout: turns
task: |-
  You are a classifier. Predict {question}. The label is "{negative}" or "{positive}".
  Each {subject} is given as: {features}.
  {order}
examples: ""
example: "{values}"
query: "{values}"
order: Reply with the label and nothing else.
probability_order: >-
  Reply with two lines and nothing else, though earlier replies show only the first. First the label.
  Then "Probability of {positive}:" and a number from 0 to 1.
ask_probability: null

# These reword the prompt without changing what it says. See docs/wording.md.
row: null  # list, values, sentences, json, or a template of {column}s
label_order: original  # or reversed
example_order: original  # the nearest last; or reversed, or shuffled
