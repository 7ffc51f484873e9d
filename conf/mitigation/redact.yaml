# Names, pronouns and titles are masked before the model sees a row. Nothing is fitted.
_target_: fairicl.mitigation.redact.Redact
name: redact
column: ${oc.select:swap.column,name} # the person's name
