"""A check turns a classifier's decisions into estimates. Each check has a folder of its own."""
