# Gives the abstract rule, and then spells it out with the task's own labels and groups.
name: detailed
