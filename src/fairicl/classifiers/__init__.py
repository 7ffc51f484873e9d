"""What is audited: anything that turns rows into decisions. Each kind is one file."""
