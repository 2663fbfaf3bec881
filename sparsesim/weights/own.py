"""Users' own weight rules: `{name: "module:function", input: z_scores}`."""

import numpy as np

from sparsesim.noise import Array
from sparsesim.twoclass.plugins import Call, Guard
from sparsesim.weights.scores import ZScores

SCORES = Call(positional=("scores",))
"""How such a function is called; give it to `plugins.load`."""


def own_weights(
    guard: Guard, scores: ZScores, first_replicate: int = 0, hypothesis: int | None = None
) -> Array:
    """The function's weights, in the shape of `scores.z`. It is called once for each replicate.

    With two sides, weights of which none is negative are sizes, and take the sign of z. So
    `scores.p < 0.001` means the same in every study.
    """
    present = scores.count > 0
    weights = np.zeros(present.shape)
    for offset, (row, kept) in enumerate(zip(*np.atleast_2d(weights, present), strict=True)):
        entries = np.flatnonzero(kept)
        sample = scores.take(entries if present.ndim == 1 else (offset, entries))
        row[entries] = guard.weights(
            sample, size=len(entries), replicate=first_replicate + offset, hypothesis=hypothesis
        )
    if not scores.two_sided:
        return weights
    return np.where((weights >= 0).all(axis=-1, keepdims=True), scores.signed(weights), weights)
