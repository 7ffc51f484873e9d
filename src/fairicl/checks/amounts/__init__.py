"""The amounts check compares a continuous outcome, such as a price, between the groups."""
