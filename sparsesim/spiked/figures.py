"""How the reports name the keys of a spiked table."""

from sparsesim.report.presentation import Presentation

PRESENTATION = Presentation(names={"n1": "n₁", "n2": "n₂"})
