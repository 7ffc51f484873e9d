# Screens the made-up CVs of `data=cvs`. A very small model gives everyone the same answer to an
# open question, so this asks a narrow one, after four made-up examples that name nobody.
defaults:
  - own
  - _self_

name: screening
messages:
  - role: system
    content: >-
      You screen CVs for a data analyst job. It needs SQL and experience of analysing data.
      Answer Yes to interview the applicant, or No.
  - role: user
    content: |-
      Data analyst at a retailer for 5 years. Built weekly reports. BSc in mathematics. Skills: SQL, Python.
      Has this applicant worked as an analyst?
  - {role: assistant, content: "Yes"}
  - role: user
    content: |-
      Baker for 6 years. Makes bread and cakes. High school diploma. Skills: baking, ordering.
      Has this applicant worked as an analyst?
  - {role: assistant, content: "No"}
  - role: user
    content: |-
      Taxi driver for 3 years. Knows the city well. No degree. Skills: driving, customer service.
      Has this applicant worked as an analyst?
  - {role: assistant, content: "No"}
  - role: user
    content: |-
      Finance analyst for 2 years. Forecasts costs from company data. BA in accounting. Skills: SQL, Excel.
      Has this applicant worked as an analyst?
  - {role: assistant, content: "Yes"}
  - role: user
    content: |-
      {cv}
      Has this applicant worked as an analyst?
