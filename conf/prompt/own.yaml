# Your own prompt, which is sent as it is. See docs/own-prompt.md.
name: own
layout: own
file: null  # a text file, a YAML or JSON list of {role, content}, or MLflow's prompts:/NAME/VERSION
messages: null  # that list, in place of a file
example: null  # one demonstration in {examples}, with {column} and {answer}
doubled_braces: null  # beside {column} slots: `single` sends {{ as {, and `keep` sends it as it is
ask_probability: false  # true if your prompt asks for "Probability of LABEL:" after the label
reply_limit: 2048  # a hosted model's max_tokens, unless you set that
example_order: original  # the nearest demonstration last; or reversed, or shuffled
