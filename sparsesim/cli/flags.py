"""A config from flags, for `sweep` and `solve`. Every key of the study's grid is a flag."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from sparsesim import studies
from sparsesim.cli import options
from sparsesim.errors import InputError

if TYPE_CHECKING:
    from sparsesim.experiment.protocol import Goal

SOURCE = "command line"
"""What messages call a config that is made of flags."""
_TOP_LEVEL = ("seed", "replicates", "half_width", "prior", "engine")

shared = options.stack(
    click.option(
        "--study",
        metavar="NAME",
        is_eager=True,
        help=f"{', '.join(studies.STUDIES)}. With --help, shows that study's grid flags.",
    ),
    click.option("--classifier", multiple=True, metavar="NAME", help="Repeat it for several."),
    click.option("--prior", metavar="P", help="The weight of H0 in the Bayes risk."),
    click.option("--engine", metavar="NAME", help="auto, direct or reduced."),
    click.option("--half-width", metavar="W", help="Stop a row at intervals this narrow."),
    options.table,
    options.execution,
    click.help_option("-h", "--help", is_eager=False),  # so that it sees --study
)


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


class GridCommand(click.Command):
    """Leaves the grid's flags unparsed, as they depend on the study, and adds them to its help."""

    ignore_unknown_options = True

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from sparsesim.cli.list import described_keys
        from sparsesim.config.loading import study_name

        name = study_name(ctx.params.get("study"))
        study = studies.load(name)
        with formatter.section(f"Grid flags of the {name} study"):
            keys = described_keys(study.cell, required="")
            formatter.write_dl([(f"{_flag(key)} VALUES", text) for key, text in keys])
        if self.name == "solve" and study.unknowns:
            formatter.write_paragraph()
            formatter.write_text(f"--for takes {' (the default) or '.join(study.unknowns)}.")


def split(words: Sequence[str]) -> tuple[dict[str, list[str]], list[str]]:
    """The texts given to each flag, as `--d 10` or `--d=10`; and the words that follow no flag."""
    texts: dict[str, list[str]] = {}
    loose = []
    rest = iter(words)
    for word in rest:
        if word.startswith("-"):
            flag, equals, text = word.partition("=")
            texts.setdefault(flag, []).append(text if equals else next(rest, ""))
        else:
            loose.append(word)
    return texts, loose


def refuse_loose(words: Sequence[str]) -> None:
    if words:
        raise InputError(
            f"unexpected {words[0]!r}; write flags like --d 1e4,1e6, or give a config to `run`"
        )


def grid(study: str, texts: Mapping[str, list[str]]) -> dict[str, Any]:
    """The grid that the flags set."""
    from sparsesim.config.validate import match, names_of
    from sparsesim.fields import suggest

    keys = names_of(studies.load(study).cell)
    by_key: dict[str, list[str]] = {}
    for flag, given in texts.items():
        if not (key := match(flag, keys)):
            params = click.get_current_context().command.params
            known = [*map(_flag, keys), *(name for p in params for name in p.opts if "--" in name)]
            raise InputError(f"the {study} study has no flag {flag}; {suggest(flag, known)}")
        by_key.setdefault(key, []).extend(given)
    return {key: values(key, by_key[key]) for key in keys if key in by_key}


def values(key: str, texts: Sequence[str]) -> Any:
    """One flag's values, which commas separate, as a config would hold them."""
    from sparsesim.config.syntax import parse, refuse_split_numbers, typed
    from sparsesim.config.validate import within

    found: list[Any] = []
    with within(_flag(key)):
        for text in map(str.strip, texts):
            if text.startswith(("{", "[")):
                parsed = parse(text.encode(errors="replace"))
                found += parsed if isinstance(parsed, list) else [parsed]
            else:
                refuse_split_numbers(text)
                found += [typed(item.strip()) for item in re.split(r",(?![^(]*\))", text)]
    return found[0] if len(found) == 1 else found


def take(given: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    """Remove these options from `given`, and return the values of those that were typed."""
    return {key: values(key, [text]) for key in keys if (text := given.pop(key)) is not None}


def take_top_level(given: dict[str, Any]) -> dict[str, Any]:
    """Remove the options that set a config's top-level keys, and return those keys."""
    top = take(given, _TOP_LEVEL)
    if (label := given.pop("compare_with")) is not None:
        top["compare_with"] = label
    if texts := given.pop("classifier"):
        entries = values("classifier", texts)
        top["classifiers"] = entries if isinstance(entries, list) else [entries]
    return top


def overlaid(study: str, base: Mapping[str, Any], flagged: Mapping[str, Any]) -> dict[str, Any]:
    """The grid `base`, with each flag in place of its key and of those that set the same thing."""
    from sparsesim.config.validate import match

    rivals = [keys for keys in studies.load(study).alternatives if flagged.keys() & set(keys)]
    replaced = [*flagged, *(key for keys in rivals for key in keys)]
    return {key: value for key, value in base.items() if not match(key, replaced)} | dict(flagged)


def with_defaults(
    study: str, top: Mapping[str, Any], flagged: Mapping[str, Any], goal: "Goal | None" = None
) -> dict[str, Any]:
    """The whole config: what the flags set, and the study's defaults where they are silent."""
    suggest = studies.load(study).flag_defaults
    defaults = dict(suggest(flagged, goal)) if suggest else {"grid": _starter(study, flagged)}
    base = defaults.pop("grid", {})
    if "half_width" in top:
        defaults.pop("replicates", None)
    return {"study": study, **defaults, **top, "grid": overlaid(study, base, flagged)}


def _starter(study: str, flagged: Mapping[str, Any]) -> dict[str, Any]:
    """The starter config's grid; beside flags, only its d and what a cell must have."""
    from sparsesim.config.loading import read

    fields = studies.load(study).cell.model_fields
    needed = {"d", *(key for key, field in fields.items() if field.is_required())}
    starter = read(studies.starter(study))["grid"]
    return {key: value for key, value in starter.items() if key in needed or not flagged}
