"""What the runner does for users' own code: it times it, replays it and counts its warnings."""
