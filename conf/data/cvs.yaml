# Forty short CVs for one data analyst job, of varied strength. The people and their careers are
# made up. There is no label: the table is for swaps, as in experiment=swap.
defaults:
  - table
  - _self_

name: cvs
path: fairicl:made_up_cvs.csv
drop: [origin]
subject: applicant
