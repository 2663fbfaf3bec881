"""The spiked study as the runner sees it."""

from collections.abc import Iterator, Sequence

from sparsesim.errors import InputError
from sparsesim.experiment.protocol import Classifier, Settings, Study
from sparsesim.runner.contracts import Columns, Ledger, Row
from sparsesim.spiked.engines import Engine, Scorer, choose
from sparsesim.spiked.model import Cell
from sparsesim.spiked.rules import RULES
from sparsesim.twoclass.risk import classifier_columns, measure, risk_columns


class RiskRow:
    """The risks of one classifier in one cell. H0 is class 1."""

    keys: Sequence[str] = (*Cell.model_fields, "prior", "classifier", "options")

    def __init__(self, engine: Engine, classifier: Classifier, settings: Settings) -> None:
        self._engine, self._classifier, self._settings = engine, classifier, settings
        self.staged = settings.half_width is not None
        self.seconds = engine.seconds * settings.replicates

    @property
    def columns(self) -> Columns:
        asked = classifier_columns(self._classifier, self._settings.prior)
        return self._engine.cell.columns() | asked | {"engine": self._engine.name}

    def result(self, ledger: Ledger) -> Columns:
        total = measure(ledger, self._engine, Scorer(self._classifier.options), self._settings)
        undefined = total.tally[3]
        columns = risk_columns(total, self._settings.prior) | {"undefined": int(undefined)}
        if undefined:
            columns["note"] = "undefined on some training sets, which count as errors"
        return columns


def rows(cell: Cell, classifiers: Sequence[Classifier], settings: Settings) -> Iterator[Row]:
    if settings.replicates == 0:
        raise InputError("replicates: the spiked study is all simulation; give at least 1")
    engine = choose(cell, settings.engine)
    for classifier in classifiers:
        if min(cell.n1, cell.n2) < (fewest := classifier.options.fewest):
            raise InputError(
                f"{classifier.name} needs n1 and n2 of at least {fewest}; "
                "raise them, or list other classifiers"
            )
        yield RiskRow(engine, classifier, settings)


STUDY = Study(
    summary="Quadratic classification under a strongly spiked covariance (Ishii, Yata, Aoshima)",
    cell=Cell,
    rows=rows,
    replicates=10_000,
    classifiers=RULES,
    default_classifiers=tuple(RULES),
)
