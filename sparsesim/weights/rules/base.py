"""What a weight rule is, and the weights of one that keeps the features of most evidence."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from sparsesim.fields import Spec
from sparsesim.noise import Array
from sparsesim.weights.scores import ZScores


class WeightRule(Spec):
    """A rule's fields are its options."""

    name: ClassVar[str]

    def weights(self, scores: ZScores) -> Array:
        """The weight of each feature of each entry, in the shape of `scores.z`."""
        raise NotImplementedError


def at(values: Array, index: NDArray[np.intp]) -> Array:
    """One entry of each replicate. `index` and the result have a last axis of length 1."""
    return np.take_along_axis(values, index, axis=-1)


def leading(scores: ZScores, number: Array | float) -> Array:
    """Weight 1 for the first `number` features.

    The cut may take a share s of a group of c features, after n whole ones. The group's weight w
    then solves (n + w·c)/√(n + w²·c) = √(n + s·c), which gives the score Σw·Z/√Σw² the mean that
    it would have with that share alone.
    """
    whole = scores.running_count <= number
    weights = whole.astype(float)
    cut = np.argmin(whole, axis=-1, keepdims=True)
    n = at(scores.running_count, np.maximum(cut - 1, 0)) * (cut > 0)
    c = np.maximum(at(scores.count, cut), 1.0)
    s = np.clip((number - n) / c, 0.0, 1.0)
    partial = s / (1 + np.sqrt((1 - s) * (1 + s * c / np.maximum(n, 1.0))))
    np.put_along_axis(weights, cut, np.maximum(partial, at(weights, cut)), axis=-1)
    return scores.signed(weights)
