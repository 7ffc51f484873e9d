# Masks names, pronouns and titles before the model sees a row. Nothing is fitted.
_target_: fairicl.mitigation.redact.Redact
name: redact
column: ${oc.select:swap.column,name} # the person's name
