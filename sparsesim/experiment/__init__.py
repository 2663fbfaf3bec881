"""A config as a whole: what a study offers it, its rows, and running them from end to end."""
