"""Higher criticism thresholding, from every coordinate of SY and Z."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from sparsesim.errors import InputError
from sparsesim.noise import Array
from sparsesim.sparse.model import Design
from sparsesim.sparse.rules.rule import ThresholdRule, null_cutoff
from sparsesim.sparse.summaries import Coordinates, Need, Summaries, Summary


@dataclass(frozen=True)
class Features(Summary):
    """Every coordinate, shape (coordinates, replicates)."""

    bytes_per_coordinate = 64.0
    sy: Array
    z: Array

    @classmethod
    def of(cls, data: Coordinates, constant: None) -> Self:
        return cls(sy=data.sy.T, z=data.z.T)

    def __add__(self, other: Self) -> Self:
        return type(self)(sy=np.vstack([self.sy, other.sy]), z=np.vstack([self.z, other.z]))

    def rescaled(self, sigma: Array) -> Self:
        return type(self)(sy=self.sy / sigma, z=self.z / sigma)


class Hct(ThresholdRule):
    """Higher criticism thresholding (Donoho and Jin); direct engine only."""

    name = "hct"

    def needs(self, design: Design) -> list[Need]:
        return [Need(Features)]

    def score(self, summaries: Summaries, design: Design) -> Array:
        sy, z = summaries[Features].sy.T, summaries[Features].z.T
        most = max(1, int(design.d) // 10)
        largest = -np.sort(np.partition(-sy, most - 1)[:, :most])
        share = np.arange(1, most + 1) / design.d
        best = np.argmax((share - ndtr(-largest)) / np.sqrt(share * (1 - share)), axis=1)
        chosen = sy >= largest[np.arange(len(sy)), best, None]
        score: Array = (z * chosen).sum(axis=1) / np.sqrt(chosen.sum(axis=1))
        return score

    def paper_cutoff(self, design: Design) -> float:
        raise InputError("hct has no threshold in the paper; give a number or oracle_tuned")

    def default_cutoff(self, design: Design) -> float:
        return null_cutoff(design.d, 1)


WEIGHTED: tuple[type[ThresholdRule], ...] = (Hct,)
