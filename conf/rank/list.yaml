# Shows the classifier several people at once, in `{candidates}` of your own prompt or as a list for
# your function, and tests whom it ranks at the top. See docs/rankings.md.
name: list
size: 8  # candidates in a list; 2 is a pairwise choice
top: 1  # places that count as selected
lists: null  # 1,000, or a cap of 20,000 with until=verdict
item: null  # one candidate, as 'Candidate {n}: {cv}'
column: name  # the person's name, by which a reply may refer to them
