"""The sparse study as the runner sees it."""

from collections.abc import Iterator, Sequence

from sparsesim.experiment.protocol import Classifier, Settings, Study
from sparsesim.runner.contracts import Columns, Ledger, Row, Total
from sparsesim.sparse.cell import Cell, geometry
from sparsesim.sparse.classifiers import CLASSIFIERS, PluginOptions
from sparsesim.sparse.method import Method
from sparsesim.sparse.solve import SolveRow
from sparsesim.twoclass.risk import interval_columns, measure, risk_columns

_RESULTS = dict.fromkeys(risk_columns(Total(1, (0, 0, 0)), 0.5))
"""The result columns, which a row has even if it fails."""


class RiskRow:
    """The risks of one classifier in one cell."""

    def __init__(self, cell: Columns, keys: Sequence[str], method: Method, settings: Settings):
        self._cell, self.keys, self._method, self._settings = cell, keys, method, settings
        self.staged = method.tuned or settings.half_width is not None
        self.seconds = method.seconds

    @property
    def columns(self) -> Columns:
        return self._cell | self._method.columns() | _RESULTS

    def result(self, ledger: Ledger) -> Columns:
        method = self._method
        decision = method.decision(ledger)
        columns: Columns = (
            {"threshold": method.reported(decision.threshold)} if method.tuned else {}
        )
        if method.engine == "quadrature":
            rates = method.computed(ledger)
            columns["replicates"] = 0
            columns |= {name: rates.pop(name)[0] for name in ("type1", "type2")}
            return columns | interval_columns(rates)
        total = measure(ledger, method.sampler, decision, self._settings)
        columns |= risk_columns(total, method.prior)
        if method.classifier.name == "adaptive":
            columns["pre_decided"] = total.tally[3] / (2 * total.replicates)
        return columns


def rows(cell: Cell, classifiers: Sequence[Classifier], settings: Settings) -> Iterator[Row]:
    if settings.goal is not None:
        yield from (SolveRow(cell, one, settings, settings.goal) for one in classifiers)
        return
    place = geometry(cell)
    a = place.effect_size()
    model, columns, keys = place.model(a), place.columns(a), cell.asked()
    x1 = a * place.scales["x1"]
    columns["region"] = None if place.boundary is None else place.boundary.region(x1)
    for classifier in classifiers:
        yield RiskRow(columns, keys, Method(place, model, classifier, settings), settings)


STUDY = Study(
    summary="Sparse classification boundaries (Ingster, Pouet, Tsybakov)",
    cell=Cell,
    rows=rows,
    replicates=10_000,
    classifiers=CLASSIFIERS,
    default_classifiers=("linear", "max_ratio", "count_ratio", "selection_ratio", "selection"),
    plugin=PluginOptions,
    unknowns=("signal", "m"),
)
