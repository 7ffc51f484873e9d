# The abstract rule, then spelled out in the task's own labels and groups.
name: detailed
