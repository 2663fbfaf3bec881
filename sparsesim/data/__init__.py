"""Users' own tables: reading them, and cross-validating classifiers on them."""
