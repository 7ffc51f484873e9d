"""The attributes check gives each of several protected columns a verdict of its own."""
