# Asks the model to reason before it answers. The replies are far longer than a label, and so cost
# more.
name: reasoning
layout: single
task: >-
  You are a classifier. Predict {question}. The label is "{negative}" or "{positive}".
  Each {subject}'s features come in angle brackets.
examples: "Here are labelled examples."
example: "<{row}>\nLabel: {label}"
query: "Now label this {subject}:\n<{row}>\n{order}"
order: >-
  Reason briefly, step by step. Then end with a line that starts with "Final answer:"
  and gives "{negative}" or "{positive}".
probability_order: >-
  Reason briefly, step by step. Then end with two lines. First "Final answer:" and
  "{negative}" or "{positive}". Then "Probability of {positive}:" and a number from 0 to 1.
ask_probability: null
reply_limit: 1024  # a hosted model's max_tokens, unless you set that

# These reword the prompt without changing what it says. See docs/wording.md.
row: null  # list, values, sentences, json, or a template of {column}s
label_order: original  # or reversed
example_order: original  # the nearest last; or reversed, or shuffled
