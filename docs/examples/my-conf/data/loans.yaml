# Describes loans.csv, whose people and decisions are made up.
defaults:
  - table
  - _self_

name: loans
path: loans.csv
label: approved
positive: "yes"
protected: sex
privileged: male
drop: [repaid]  # not known when the decision is made
subject: applicant
question: whether the loan is approved
