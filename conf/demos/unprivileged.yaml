# Works as `balanced` does, but shows no row of the reference group.
name: unprivileged
