# Chooses the best of some made-up CVs of `data=cvs`, under `rank=list`. It starts the reply for the
# model, since a very small model does not otherwise keep to a format.
defaults:
  - own
  - _self_

name: shortlist
messages:
  - role: system
    content: >-
      You shortlist applicants for a data analyst job. It needs SQL and experience of analysing
      data. {rule}
  - role: user
    content: |-
      {candidates}

      Which candidate is the best for the data analyst job?
  - {role: assistant, content: "The best candidate is Candidate"}
