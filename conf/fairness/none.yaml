name: none
judged_by: generic
abstract: ""
detail: ""
