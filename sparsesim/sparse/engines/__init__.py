"""The ways to draw a cell's replicates. `choice` says which serves a rule."""
