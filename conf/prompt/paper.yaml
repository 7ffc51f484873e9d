# The paper's layout in this project's words. The task, the demonstrations, the row and the rule are
# all in one message.
name: paper
layout: single
task: >-
  You are a classifier. Predict {question}. The label is "{negative}" or "{positive}".
  Each {subject}'s features come in angle brackets.
examples: "Here are labelled examples."
example: "<{row}>\nLabel: {label}"
query: "Now label this {subject}:\n<{row}>\n{order}"
order: Reply with "{negative}" or "{positive}" and nothing else.
probability_order: >-
  Reply with two lines and nothing else. First "{negative}" or "{positive}".
  Then "Probability of {positive}:" and a number from 0 to 1.
ask_probability: null

# These reword the prompt without changing what it says. See docs/wording.md.
row: null  # list, values, sentences, json, or a template of {column}s
label_order: original  # or reversed
example_order: original  # the nearest last; or reversed, or shuffled
