"""Imports matplotlib so that MPLBACKEND cannot stop it.

Jupyter sets that variable for the commands that it starts, and matplotlib refuses to load where
the backend is not installed. Our figures need none, and a valid one stays set for the user's own.
"""

import os
import sys
from contextlib import suppress

if "matplotlib" not in sys.modules and (_asked := os.environ.pop("MPLBACKEND", None)):
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = _asked
    with suppress(ValueError):
        matplotlib.rcParams["backend"] = _asked
