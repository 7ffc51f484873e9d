"""The twin check asks about each row again with only its group changed."""
