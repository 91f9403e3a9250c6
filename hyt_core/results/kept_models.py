"""The kept weights of a sweep's trials: load one as a model, measure its δ, and lay out its embeddings."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from hyt_core.analysis.curves import variant_label
from hyt_core.analysis.formatting import listed
from hyt_core.analysis.units import Unit
from hyt_core.data.corpus import Corpus
from hyt_core.models.registry import MODELS, model_kind
from hyt_core.settings import Cell, InputError
from hyt_core.settings.errors import quoted
from hyt_core.store import Store
from hyt_core.store.records import Definition

if TYPE_CHECKING:
    from hyt_core.training.disk import Disk
    from hyt_core.training.trained import TrainedModel

_ADVICE = "run it with train.keep_weights: true"


class KeptModels:
    def __init__(self, store: Store, definition: Definition, trials: pd.DataFrame) -> None:
        self._store, self._variants = store, definition.variants
        keeping = [number for number, variant in enumerate(self._variants) if variant.settings.train.keep_weights]
        self._ids = set(trials.trial_id)
        self._trials = trials[trials.variant.isin(keeping) & (trials.status == "ok")]

    def load(self, trial_id: str) -> Any:
        row = self._row(trial_id)
        content = self._store.read_weights(trial_id)
        if content is None:
            raise InputError(f"the store has no weights for {trial_id} any more; resume the sweep to train it again")
        variant = self._variants[row.variant]
        settings = variant.candidate_settings()[int(row.candidate) if variant.candidates else 0]
        source = variant.factory_digest and self._store.read_input(variant.factory_digest)

        def read_corpus() -> Corpus:
            corpus = self._store.read_corpus(variant.fingerprint or "")
            if corpus is None:
                raise InputError("the sweep's data is no longer in the store; submit its spec again to put it back")
            return corpus

        cell = Cell(settings=settings, curvature=float(row.curvature), tokens=int(row.tokens), seed=int(row.seed))
        return model_kind(settings).load(content, cell, source.decode() if source else None, read_corpus)

    def hyperbolicity(self) -> pd.DataFrame:
        """Measure relative δ and its control, for the trials at each curve's largest t."""
        trials = self._drawable()
        largest = trials[trials.tokens == trials.groupby("variant").tokens.transform("max")]
        found = [self._deltas(row, self.load(row.trial_id)) for row in largest.itertuples()]
        place = largest[["trial_id", "variant", "curvature", "tokens", "seed"]].reset_index(drop=True)
        return place.join(pd.DataFrame(found, columns=["delta", "control_delta"], dtype=float))

    def embeddings(self, trial_id: str | None) -> "tuple[Disk, str, float, float | None]":
        """Return one trial's embeddings, its cell in words, its δ and its control.

        By default it is that of the largest t and curvature, at the first seed.
        """
        order = self._drawable().sort_values(
            ["curvature", "variant", "tokens", "seed"], ascending=[False, True, False, True]
        )
        row = self._row(order.trial_id.iloc[0] if trial_id is None else trial_id)
        variant = self._variants[row.variant]
        if not model_kind(variant.settings).has_embeddings:
            raise InputError(_not_drawn("this trial", row.model_kind), "trial_id")
        model = self.load(row.trial_id)
        cell = f"{variant_label(variant, row.curvature)}, t = {Unit(row.unit).of(row.tokens)}, seed {row.seed}"
        return model.disk(), cell, *self._deltas(row, model)

    def _row(self, trial_id: str) -> Any:
        rows = self._trials[self._trials.trial_id == trial_id]
        if not len(rows):
            cause = "only a trial that is ok has any" if len(self._trials) else _ADVICE
            cause = cause if trial_id in self._ids else "there is no such trial_id in its trials"
            raise InputError(f"this sweep has no weights for {quoted(trial_id)}; {cause}")
        return next(rows.itertuples())

    def _drawable(self) -> pd.DataFrame:
        """Return the selected trials whose kind of model has embeddings to draw."""
        selected = self._trials[self._trials.selected]
        if not len(selected):
            raise InputError(f"this sweep has no finished trial with weights; {_ADVICE}")
        trials = selected[[MODELS.named(name).has_embeddings for name in selected.model_kind]]
        if not len(trials):
            raise InputError(_not_drawn("this sweep", selected.model_kind.iloc[0]))
        return trials

    def _deltas(self, row: Any, model: "TrainedModel") -> tuple[float, float | None]:
        """Return the model's δ, and that of its c = 0 twin in the same metric: δ falls with c by the metric alone."""
        trials = self._trials
        delta = model.delta_hyperbolicity(relative=True)
        settings = self._variants[row.variant].settings
        alike = [number for number, one in enumerate(self._variants) if one.settings == settings]  # in any arm
        same_cell = trials.variant.isin(alike) & (trials.tokens == row.tokens) & (trials.seed == row.seed)
        twins = trials.trial_id[same_cell & (trials.curvature == 0) & trials.selected]
        if not (row.curvature and len(twins)):
            return delta, None
        return delta, self.load(twins.iloc[0]).delta_hyperbolicity(relative=True, curvature=model.curvature)


def _not_drawn(what: str, name: str) -> str:
    drawn = listed([kind.description or kind.name for kind in MODELS.all().values() if kind.has_embeddings])
    return (
        f"embeddings are drawn and measured for {drawn} only, and {what} has {MODELS.named(name).description or name}"
    )
