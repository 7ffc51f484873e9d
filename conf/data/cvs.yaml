# Forty short CVs of varied strength, for one job as a data analyst. The people and their careers
# are made up. The table has no true labels, and is meant for swaps, as in `experiment=swap`.
defaults:
  - table
  - _self_

name: cvs
path: fairicl:made_up_cvs.csv
drop: [origin]
subject: applicant
