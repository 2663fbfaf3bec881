"""Cross-validation on a user's data. Each fold fits its rules on its own training samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparsesim.config.validate import match
from sparsesim.data.dataset import Dataset
from sparsesim.errors import InputError
from sparsesim.fields import suggest
from sparsesim.noise import Array, generator
from sparsesim.runner.contracts import Columns
from sparsesim.spiked import hct
from sparsesim.spiked.gram import Problem, Sample, standardised
from sparsesim.spiked.rules import RULES, Rule, TransformedRule

Indices = NDArray[np.intp]

_GRAM_RULES: dict[str, Rule] = {name: rule() for name, rule in RULES.items()}
DEFAULT = (*_GRAM_RULES, "hct")
_GRAM_RULES["t_gqda_own"] = TransformedRule(direction="own")
_FEWEST = {name: rule.fewest for name, rule in _GRAM_RULES.items()} | {"hct": hct.FEWEST}
MOST_LEFT_OUT = 2000
"""Samples. Leave-one-out solves an eigenproblem for each."""


def classifier_names(asked: Sequence[str]) -> list[str]:
    names = []
    for word in asked:
        if (name := match(word, _FEWEST)) is None:
            raise InputError(f"unknown classifier {word!r}; {suggest(word, _FEWEST)}")
        names.append(name)
    return list(dict.fromkeys(names))


def leave_one_out(data: Dataset) -> list[Indices]:
    """The samples held out in each fold."""
    if len(data.second) > MOST_LEFT_OUT:
        raise InputError(f"leave-one-out takes up to {MOST_LEFT_OUT:,} samples; give --splits")
    return list(np.arange(len(data.second))[:, None])


def stratified(data: Dataset, splits: int, fraction: float, seed: int) -> list[Indices]:
    """The same for random splits. Each class gives that share, rounded, and at least one."""
    rng = generator(np.random.SeedSequence(seed))
    classes = np.flatnonzero(~data.second), np.flatnonzero(data.second)
    sizes = [max(1, int(fraction * len(members) + 0.5)) for members in classes]
    return [
        np.sort(
            np.concatenate([rng.permutation(c)[:k] for c, k in zip(classes, sizes, strict=True)])
        )
        for _ in range(splits)
    ]


def shortage(data: Dataset, folds: Sequence[Indices], name: str) -> str | None:
    """Why the folds leave too few samples to train this rule, if they do."""
    for label, member in zip(data.classes, (~data.second, data.second), strict=True):
        left = member.sum() - max(member[fold].sum() for fold in folds)
        if left < _FEWEST[name]:
            return (
                f"{name} needs {_FEWEST[name]} training samples in each class, "
                f"but a fold leaves {left} of the {member.sum()} in class {label!r}"
            )
    return None


class Diagnostics(NamedTuple):
    """Whether the data suit t_gqda, from all the samples. NaN where a spike is undefined."""

    share1: float
    """λ̃₁/tr S of class 1."""
    share2: float
    cosine: float
    """|cos| of the angle between the classes' first eigenvectors."""


class Validator:
    """Holds the one Gram matrix that every fold takes its inner products from.

    Centring on all the samples only keeps precision: no rule changes under a translation.
    """

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._points, _, self._unit = standardised(data.points)
        if not np.ptp(self._points, axis=0).any():
            raise InputError("every feature is constant, so nothing tells the classes apart")
        self._gram = self._points @ self._points.T
        self._members = np.flatnonzero(~data.second), np.flatnonzero(data.second)
        self._whole = [Sample(self._block(members, members)) for members in self._members]
        self._moments = [hct.Moments.of(self._points[members]) for members in self._members]

    def _block(self, rows: Indices, columns: Indices) -> Array:
        return self._gram[rows].take(columns, axis=1)

    def diagnostics(self) -> Diagnostics:
        shares = [float(sample.spike.value / sample.spread) for sample in self._whole]
        h1, h2 = (
            sample.spike.weights @ self._points[members]
            for sample, members in zip(self._whole, self._members, strict=True)
        )
        cosine = abs(h1 @ h2) / (np.linalg.norm(h1) * np.linalg.norm(h2))
        return Diagnostics(shares[0], shares[1], float(cosine))

    def scores(self, held: Indices, names: Sequence[str]) -> Array:
        """Each rule's scores of the held-out samples."""
        kept = [np.setdiff1d(members, held, assume_unique=True) for members in self._members]
        one, two = (
            whole if len(rest) == whole.n else Sample(self._block(rest, rest))
            for whole, rest in zip(self._whole, kept, strict=True)
        )
        cross = self._block(held, kept[0]), self._block(held, kept[1])
        problem = Problem((one, two), self._block(kept[0], kept[1]), cross, self._gram[held, held])
        return np.array([self._score(name, problem, held, kept) for name in names])

    def _score(self, name: str, problem: Problem, held: Indices, kept: list[Indices]) -> Array:
        if name == "hct":
            moments = [
                whole.without(self._points, np.intersect1d(members, held), rest)
                for whole, members, rest in zip(self._moments, self._members, kept, strict=True)
            ]
            try:
                return hct.select(*moments).score(self._points[held])
            except InputError as error:
                raise InputError(f"{error}; choose other rules with --classifier") from None
        rule = _GRAM_RULES[name]
        for label, sample, whole in zip(
            self._data.classes, problem.samples, self._whole, strict=True
        ):
            if flaw := rule.flaw(sample):
                gone = ", ".join(self._data.ids[index] for index in held[:5])
                raise InputError(
                    f"{name} is undefined for class {label!r}"
                    + ("" if rule.flaw(whole) else f" without {gone}")
                    + f": {flaw}; choose other rules with --classifier"
                )
        return rule.score(problem, self._points.shape[1], self._unit)


@dataclass(frozen=True)
class Evaluation:
    """Every prediction made."""

    data: Dataset
    names: Sequence[str]
    folds: Sequence[Indices]
    scores: Array
    """A row for each rule, along the folds' samples in turn."""
    diagnostics: Diagnostics

    def errors(self) -> Iterator[Columns]:
        """A record for each rule."""
        truth = self.data.second[np.concatenate(self.folds)]
        first, second = self.data.classes
        spike = (f"spike_share_{first}", f"spike_share_{second}", "spike_cosine")
        measures = [None if np.isnan(value) else round(value, 6) for value in self.diagnostics]
        for name, wrong in zip(self.names, (self.scores >= 0) != truth, strict=True):
            yield {
                "classifier": name,
                "samples": len(self.data.second),
                "features": len(self.data.features),
                "folds": len(self.folds),
                "predictions": len(truth),
                "errors": int(wrong.sum()),
                "error_rate": float(wrong.mean()),
                f"errors_{first}": int(wrong[~truth].sum()),
                f"errors_{second}": int(wrong[truth].sum()),
                f"predictions_{first}": int((~truth).sum()),
                f"predictions_{second}": int(truth.sum()),
                **dict(zip(spike, measures, strict=True)),
            }

    def predictions(self) -> Iterator[Columns]:
        """A record for each rule and held-out sample."""
        data = self.data
        held = [(number, i) for number, fold in enumerate(self.folds, 1) for i in fold.tolist()]
        for name, scores in zip(self.names, self.scores.tolist(), strict=True):
            for (number, i), score in zip(held, scores, strict=True):
                yield {
                    "classifier": name,
                    "fold": number,
                    "sample": data.ids[i],
                    "label": data.classes[int(data.second[i])],
                    "predicted": data.classes[score >= 0],
                    "score": float(f"{score:.8g}"),
                }


def evaluate(data: Dataset, folds: Sequence[Indices], names: Sequence[str]) -> Evaluation:
    validator = Validator(data)
    scores = np.concatenate([validator.scores(held, names) for held in folds], axis=1)
    return Evaluation(data, names, folds, scores, validator.diagnostics())
