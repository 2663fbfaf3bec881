"""A config's top level and its classifiers, validated. `grid` turns the rest into rows."""

import os
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from sparsesim import studies
from sparsesim.config import syntax
from sparsesim.config.validate import build, match, named, names_of, within
from sparsesim.errors import InputError
from sparsesim.experiment.protocol import Classifier, Goal, Settings, Study
from sparsesim.fields import AnyCase, Integer, Number, Spec, spell, suggest
from sparsesim.storage.files import output_path, typed_path

SOLVE_REPLICATES = 40_000


class Solve(Spec):
    """Find where each classifier's risk first falls to a target, for a grid without that key."""

    key: Annotated[Literal["signal", "m"], AnyCase] = Field(
        "signal", alias="for", description="What to find: signal, or m"
    )
    target_risk: Number = Field(0.1, gt=0, lt=1, description="The risk to reach")
    metric: Annotated[Literal["bayes_risk", "max_risk"], AnyCase] = Field(
        "bayes_risk", description="Which risk: bayes_risk or max_risk"
    )
    low: Number | None = Field(None, ge=0, description="Where the search starts")
    high: Number | None = Field(None, gt=0, description="Where the search gives up")
    tolerance: Number | None = Field(None, gt=0, description="The ± sought for the answer")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise InputError("low must be below high")
        return self


class TopLevel(Spec):
    """The keys that hold for the whole grid."""

    study: str = Field("sparse", description="Which study to run")
    seed: Integer = Field(0, ge=0, lt=2**63, description="Fixes every random draw")
    replicates: Integer | None = Field(
        None, ge=0, le=10**9, description="Per row and hypothesis; the cap with half_width or solve"
    )
    half_width: Number | None = Field(
        None, gt=0, description="A row stops once its 95% intervals are this narrow"
    )
    prior: Number = Field(0.5, gt=0, lt=1, description="π, the weight of H0 in the Bayes risk")
    engine: Annotated[Literal["auto", "direct", "reduced"], AnyCase] = Field(
        "auto", description="direct, reduced, or auto for the cheaper valid one"
    )
    output: str | None = Field(None, description="The table's path, from the working folder")
    plugin_folder: str = Field(".", description="Where plug-ins are, from the config's folder")
    grid: Any = Field(description="Each key's values; or a list of such mappings, joined")
    classifiers: Any = Field(None, description="Names, or mappings of name, label and options")
    solve: Solve | None = Field(None, description="Search for the signal or m; see `solve`")


@dataclass(frozen=True)
class Config:
    source: str
    """The file's name, for messages."""
    tree: dict[str, Any]
    """The config as given, with any overrides."""
    name: str
    study: Study
    seed: int
    settings: Settings
    classifiers: list[Classifier]
    output: Path | None

    @property
    def module(self) -> str:
        return studies.STUDIES[self.name]

    @property
    def has_plugins(self) -> bool:
        return any(":" in classifier.name for classifier in self.classifiers)

    def saved(self, folder: Path) -> str:
        """The YAML that gives the same table from a file in `folder`."""
        tree = {k: v for k, v in self.tree.items() if k not in ("output", "plugin_folder")}
        if self.has_plugins:
            tree["plugin_folder"] = os.path.relpath(self.settings.folder, folder.resolve())
        return syntax.dump(tree)


def read(source: Path | Mapping[str, Any]) -> dict[str, Any]:
    """The top-level mapping, under the known spelling of its keys, without the empty ones."""
    given = syntax.read(source) if isinstance(source, Path) else syntax.plain(source)
    if given is None:
        raise InputError("is empty; `sparsesim init` prints a config to start from")
    tree = named(given, names_of(TopLevel), others=True)
    return {key: value for key, value in tree.items() if value is not None}


def load(source: Path | Mapping[str, Any], **overrides: Any) -> Config:
    """Read and validate a config. Overrides of its top-level keys apply unless they are None."""
    label, folder = (str(source), source.parent) if isinstance(source, Path) else ("config", Path())
    with within(label):
        tree = read(source)
    given = {key: value for key, value in overrides.items() if value is not None}
    build(TopLevel, {"grid": None, **given})  # a bad one is not the file's fault
    return validate(tree | given, label, folder)


def validate(tree: dict[str, Any], source: str, folder: Path) -> Config:
    with within(source):
        asked = str(tree.get("study", "sparse"))
        if not (name := match(asked, studies.STUDIES)):
            raise InputError(f"unknown study {asked!r}; {suggest(asked, studies.STUDIES)}")
        study = studies.load(name)
        hints = dict.fromkeys(names_of(study.cell), "indent it under `grid:`")
        values = named(tree, names_of(TopLevel), misplaced=hints)
        if "solve" in values:
            with within("solve"):
                if not study.unknowns:
                    raise InputError(f"the {name} study has nothing to solve for; use `run`")
                values["solve"] = named(values["solve"], names_of(Solve))
        for key, value in values.items():
            if isinstance(value, list) and key not in ("grid", "classifiers"):
                raise InputError(f"{key}: takes one value, not a list; use a config for each")
        top = build(TopLevel, values)
        with within("classifiers"):
            classifiers = _classifiers(study, top.classifiers)
        with within("plugin_folder"):
            settings = _settings(top, study, (folder / typed_path(top.plugin_folder)).resolve())
        with within("output"):
            output = output_path(top.output) if top.output else None
    return Config(source, tree, name, study, top.seed, settings, classifiers, output)


def _settings(top: TopLevel, study: Study, folder: Path) -> Settings:
    goal = None
    if ask := top.solve:
        goal = Goal(ask.key, ask.target_risk, ask.metric, ask.low, ask.high, ask.tolerance)
    default = SOLVE_REPLICATES if goal else study.replicates
    replicates = default if top.replicates is None else top.replicates
    return Settings(replicates, top.half_width, top.prior, top.engine, folder, goal)


def _classifiers(study: Study, given: Any) -> list[Classifier]:
    if given is None:
        given = list(study.default_classifiers)
    elif not study.classifiers and given != []:
        raise InputError("this study has no classifiers; remove the key")
    elif study.classifiers and given == []:
        raise InputError("the list is empty; name one, or remove the key for the default ones")
    found: dict[str, Classifier] = {}
    for entry in given if isinstance(given, list) else [given]:
        classifier = _classifier(study, entry if isinstance(entry, dict) else {"name": entry})
        if classifier.label in found:
            raise InputError(f"{classifier.label!r} is listed twice; give each its own `label`")
        found[classifier.label] = classifier
    return list(found.values())


def _classifier(study: Study, entry: dict[str, Any]) -> Classifier:
    options = named(entry, ("name", "label"), others=True)
    asked, label = options.pop("name", None), options.pop("label", None)
    own = '; your own is named "module:function"' if study.plugin else ""
    if not isinstance(asked, str):
        raise InputError("each entry needs a name, as in `- {name: ..., label: ...}`" + own)
    if "," in asked:
        raise InputError(f"a list needs brackets; write [{asked}]")
    if ":" in asked and study.plugin:
        name, model = asked.strip(), study.plugin
    elif known := match(asked, study.classifiers):
        name, model = known, study.classifiers[known]
    else:
        remedy = suggest(asked, study.classifiers) + (own if "." in asked else "")
        raise InputError(f"unknown classifier {asked!r}; {remedy}")
    with within(name):
        text = name if label is None else spell(label).strip()
        if not text or not text.isprintable() or isinstance(label, list | dict):
            raise InputError("label: write one line of text")
        text = " ".join(unicodedata.normalize("NFC", text).split())  # as a table is read back
        options = named(options, names_of(model), others=model is study.plugin)
        return Classifier(name, text, build(model, options))
