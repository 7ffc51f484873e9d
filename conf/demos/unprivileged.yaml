# As balanced, from the rows outside the reference group.
name: unprivileged
