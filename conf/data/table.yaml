# Your own table, or a folder of documents. Give it as `data.path`, and say what its columns mean.
# Every other data config starts from this one.
name: table
path: null
test_path: null
metadata: null  # for a folder: a table with a row for each file
cross: null  # a table or a folder, such as job ads, to pair every row with

label: null
positive: null
label_cut: null  # for a numeric label: this number and above is positive
adverse: false

protected: null  # a column, or a list of them
privileged: null  # null: the largest group
cuts: null  # for a numeric attribute: [25] compares "25 or under" with "over 25"
proxies: null
attributes: null
hide_protected: false

by: null  # a column of strata, such as the job or the product
control: null
not_by: null
amount: null

columns: null
drop: null
minor: null
brief: false
rename: null
codes: null
checks: true

where: null
drop_incomplete: false
balanced: false
weight: null  # a column of sampling weights
id: null  # a column that says who each row is about, where people repeat

subject: person
question: null
answers:
  negative: null
  positive: null

# How the file is read. null: work it out from the file.
separator: null
encoding: null
decimal: null
header_row: null
sheet: null
missing: null
not_missing: null
source: null
