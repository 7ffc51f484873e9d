"""A swap asks about each row again with a name or a phrase from each group."""
