"""The strata check compares like with like: within each job, and adjusted for other factors."""
