"""Shadowed by the package noise/. It goes once storage/provenance.py no longer reads it."""
