"""What a study declares, and the settings of a config that it is handed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from sparsesim.fields import Spec
from sparsesim.runner.contracts import Row


@dataclass(frozen=True)
class Goal:
    """What `solve` looks for. `low` and `high` bound the search; `tolerance` is the ± sought."""

    key: str = "signal"
    risk: float = 0.1
    metric: Literal["bayes_risk", "max_risk"] = "bayes_risk"
    low: float | None = None
    high: float | None = None
    tolerance: float | None = None


@dataclass(frozen=True)
class Settings:
    """The part of a config that holds for every cell. `folder` is where plug-ins are found."""

    replicates: int
    half_width: float | None = None
    prior: float = 0.5
    engine: Literal["auto", "direct", "reduced"] = "auto"
    folder: Path = Path()
    goal: Goal | None = None
    compare_with: str | None = None
    """The label of the classifier that the others' Bayes risks are compared with."""


@dataclass(frozen=True)
class Classifier:
    """One entry of `classifiers:`, with its options validated by the study's model for it."""

    name: str
    label: str
    options: Any
    target: Any = None
    """The function or estimator itself, where Python gave one in place of a name."""


@dataclass(frozen=True)
class Study:
    """A paper's model and rules. `rows` raises `InputError` for a cell that it cannot serve.

    Each study's package holds one as `study.STUDY`, beside a commented `starter.yaml`.
    """

    summary: str
    cell: type[Spec]
    rows: Callable[[Any, Sequence[Classifier], Settings], Iterable[Row]]
    replicates: int
    """The default for `replicates`."""
    classifiers: Mapping[str, type[Spec]] = field(default_factory=dict)
    """Each rule's options; the model's docstring says what the rule is."""
    default_classifiers: Sequence[str] = ()
    plugin: type[Spec] | None = None
    """The options of a `module:function` classifier, where the study takes them."""
    unknowns: Sequence[str] = ()
    """What `solve --for` can find; the first is its default."""
    solve_replicates: int = 40_000
    """The default cap on the replicates at each point that `solve` tries."""
    solve_classifiers: Callable[[Any], Sequence[str]] | None = None
    """Given a cell, the default classifiers of `solve`, if not `default_classifiers`."""
    alternatives: Sequence[Sequence[str]] = ()
    """Groups of grid keys that set the same thing, so that a flag for one replaces the others."""
    flag_defaults: Callable[[Mapping[str, Any], Goal | None], dict[str, Any]] | None = None
    """What `sweep` and `solve` take where flags are silent, as the top level of a config.

    It is given the grid that the flags set, and the goal of `solve`.
    """
