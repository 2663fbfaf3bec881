"""What a run leaves on disk: its table, its provenance and its journal."""
