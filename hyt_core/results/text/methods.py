"""Write the paragraph of a paper that states what a sweep ran."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pandas as pd

from hyt_core.analysis.formatting import as_count, counted, listed
from hyt_core.analysis.sweep_metrics import names_its_scores
from hyt_core.analysis.tuning import deciding_metric_of_the_task
from hyt_core.analysis.units import Unit
from hyt_core.models.registry import MODELS, model_kind
from hyt_core.results.stored import StoredSweep
from hyt_core.settings.variant import ARM, SHARED_BY_ARMS, Variant
from hyt_core.tasks.registry import task_kind

_OPTIMISERS = {"adam": "Adam with coupled weight decay", "adamw": "AdamW"}
_STATISTICS = (
    "Intervals are 95%, over seeds: Student's for means and for exponents, which are minus each seed's slope of "
    "log error on log t."
)
_COMPARISONS = (
    "The data multiplier is the horizontal distance between two monotone mean curves, averaged "
    "over the middle 80% of the levels that both reach, with a jackknife over paired seeds. Tests are adjusted by "
    "Holm's method; intervals are not."
)


class _Values:
    """The values that each setting takes in a sweep, over its variants and candidates."""

    def __init__(self, variants: Sequence[Variant]) -> None:
        self._settings = [settings for variant in variants for settings in variant.candidate_settings()]

    def of(self, name: str) -> list[Any]:
        values = [settings.value(name) for settings in self._settings]
        return list({repr(value): value for value in values}.values())

    def __call__(self, name: str) -> str:
        return " or ".join(map(_written, self.of(name)))

    def if_set(self, name: str, phrase: str) -> list[str]:
        """Return the phrase with the setting's values in it, unless the setting is always off."""
        off: tuple[object, ...] = (None, 0, {}, "none") if name == "model.norm" else (None, 0, {})
        return [phrase.format(self(name))] if any(value not in off for value in self.of(name)) else []


def methods_paragraph(sweep: StoredSweep, metric_name: str | None = None) -> str:
    spec, variants, trials = sweep.spec, sweep.variants, sweep.trials
    metric = sweep.metrics.named(metric_name or sweep.metrics.headline)
    values = _Values(variants)
    seeds = len({*spec["seeds"], *trials.seed[trials.selected]})
    if spec.get("arms"):
        arms = {name: [variant for variant in variants if variant.arm == name] for name in spec["arms"]}
        sentences = [f"We compared {counted(len(arms), 'method')}.", _task(values, variants), _grid(variants, seeds)]
        sentences += [_arm(name, of_the_arm) for name, of_the_arm in arms.items()]
    else:
        sentences = [f"We trained {_models(variants)}.", _task(values, variants), _grid(variants, seeds)]
        sentences += _training_and_tuning(variants)
    fitted_as = f", and fit the {metric.as_error.noun}" if metric.rises else ""
    sentences += [f"We report {metric.label[0].lower()}{metric.label[1:]}{fitted_as}.", _STATISTICS, *_precision(spec)]
    if sum(len(variant.curvatures) for variant in variants) > 1:
        sentences.append(_COMPARISONS)
    sentences.append(_outcome(seeds, variants, trials))
    return " ".join(sentences)


def _arm(name: str, variants: Sequence[Variant]) -> str:
    axes = _axes(variants, lambda axis: not axis.startswith(SHARED_BY_ARMS))
    crossed = f", with {listed(axes, 99)}" if axes else ""
    return " ".join([f"The method {name} was {_models(variants)}{crossed}.", *_training_and_tuning(variants)])


def _training_and_tuning(variants: Sequence[Variant]) -> list[str]:
    stepped = [variant for variant in variants if model_kind(variant.settings).reads("train.lr")]
    sentences = [_training(_Values(stepped))] if stepped else []
    if stepped or any(variant.candidates or variant.arm for variant in variants):
        sentences.append(_tuning(variants))
    return sentences


def _models(variants: Sequence[Variant]) -> str:
    return listed([_model(name, variants) for name in _Values(variants).of("model.kind")], 99)


def _model(name: str, variants: Sequence[Variant]) -> str:
    kind = MODELS.named(name)
    of_the_kind = [variant for variant in variants if variant.settings.model.kind == name]
    values = _Values(of_the_kind)
    described = " or ".join(dict.fromkeys(kind.describe(variant.settings) for variant in of_the_kind))
    if kind.phrases is None:
        own = [one for one in kind.settings if not (kind.has_epochs and one.startswith("train."))]
        details = [f"{setting.rpartition('.')[2]} = {values(setting)}" for setting in own]
    else:
        details = [detail for setting, phrase in kind.phrases.items() for detail in values.if_set(setting, phrase)]
    return f"{described}{_in_brackets(details)}".replace("none positions", "no positions")


def _task(values: _Values, variants: Sequence[Variant]) -> str:
    if values.of("task.kind") == values.of("data.source") == [None]:
        return "The training code supplied its own data."
    kinds = [task_kind(name) for name in values.of("task.kind")]
    task = " or ".join(kind.description or kind.name for kind in kinds)
    details = values.if_set("task.noise", "Gaussian noise of {} on the targets")
    own = [name for kind in kinds for name in kind.own_settings if name.startswith("task.")]
    details += [f"{name.removeprefix('task.')} = {values(name)}" for name in own]
    resplit = {(True,): "anew for each seed", (False,): "once for all seeds"}.get(
        tuple(values.of("data.resplit")), "once, or anew for each seed"
    )
    if not any(variant.fingerprint for variant in variants):
        return f"The task was {task}{_in_brackets(details)}. The test samples were drawn {resplit}."
    is_graph = all(kind.reads_edges for kind in kinds)
    reads_text = all(model_kind(variant.settings).reads_text(variant.settings.task.kind) for variant in variants)
    has_tokens = not reads_text or values.of("data.unit") == ["tokens"] or any(kind.has_windows for kind in kinds)
    if has_tokens and not is_graph and values.of("data.source") != ["synthetic"]:
        details += [f"tokenizer {values('data.tokenizer')}", f"at most {values('data.max_length')} tokens a sequence"]
    if values.of("data.passages") != ["lines"]:
        details.append(f"with {values('data.passages')} as passages")
    details += values.if_set("data.vocabulary", "a vocabulary of {} ids from the training pool")
    shares = " or ".join(f"{100 * share:g}%" for share in values.of("data.test_fraction"))
    held_out_by = "pair" if is_graph else "group" if any(values.of("data.columns.group")) else "passage"
    split = f"We held out {shares} of the data for testing, by {held_out_by}, {resplit}."
    if values.of("task.reconstruct") == [True]:
        split = "Nothing was held out: every score, those that tuning chose by too, is of the training pairs."
    elif True in values.of("task.reconstruct"):
        split += " With reconstruct, nothing was held out, and every score is of the training pairs."
    tested = values.if_set("data.test_source", "The test set was {}.") or [split]
    return f"The task was {task}, on {values('data.source')}{_in_brackets(details)}. {tested[0]}"


def _grid(variants: Sequence[Variant], seeds: int) -> str:
    counts = sorted({tokens for variant in variants for tokens in variant.token_counts})
    tokens = (
        listed(list(map(as_count, counts)))
        if len(counts) < 7
        else f"{len(counts)} sizes from {as_count(counts[0])} to {as_count(counts[-1])}"
    )
    first = variants[0]
    sets = f"training sets of {tokens} {Unit(first.settings.data.unit).plural}, for {counted(seeds, 'seed')}"
    axes = _axes(variants, lambda axis: not first.arm or axis.startswith(SHARED_BY_ARMS))
    grid = f"We crossed {listed(axes, 99)} with {sets}." if axes else f"We used {sets}."
    if not first.has_rows:
        return grid
    if first.arm:
        return f"{grid} Within a seed, training sets are nested, and all methods have the same rows in every split."
    if any(map(names_its_scores, variants)):
        return f"{grid} Within a seed, training sets are nested."
    shared = "the data, its order and the initial weights"
    return f"{grid} Within a seed, training sets are nested, and curvatures share {shared}."


def _axes(variants: Sequence[Variant], is_wanted: Callable[[str], bool]) -> list[str]:
    """Write the curvatures and the `vary` axes, each with its values."""
    tried = _tried(variant.vary for variant in variants)
    curvatures = sorted({c for variant in variants if variant.has_curvature for c in variant.curvatures})
    axes = {"curvatures": curvatures} | tried
    return [f"{name} {_as_set(found)}" for name, found in axes.items() if found and name != ARM and is_wanted(name)]


def _tried(places: Iterable[dict[str, Any]]) -> dict[str, list[Any]]:
    """Collect the distinct values of each setting."""
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for place in places:
        for name, value in place.items():
            found[name][repr(value)] = value
    return {name: list(values.values()) for name, values in found.items()}


def _training(values: _Values) -> str:
    lengths = values.if_set("train.steps", "{} steps")
    if None in values.of("train.steps"):
        lengths.append(
            f"{values('train.epochs')} epochs{''.join(values.if_set('train.min_steps', ' (at least {} steps)'))}"
        )
    holds_out = any(values.of("data.source")) and not all(values.of("task.reconstruct"))
    validated = holds_out and any([*values.of("train.validate"), *values.of("train.patience")])
    details = [
        f"learning rate {values('train.lr')}",
        f"a {values('train.schedule')} schedule",
        *values.if_set("train.warmup", "warmup over {} of the steps"),
        f"weight decay {values('train.weight_decay')}",
        f"batches of {values('train.batch_size')}",
        *values.if_set("train.clip", "gradients clipped at {}"),
        *values.if_set("train.patience", "early stopping on validation with patience {}"),
    ]
    if "bfloat16" in values.of("train.dtype"):
        details.append(f"matrix products in {values('train.dtype')}")
    if validated:
        details.append(f"{values('train.validation_fraction')} of a corpus' pool held out for validation")
    optimisers = " or ".join(_OPTIMISERS[name] for name in values.of("train.optimizer"))
    at_most = "at most " if any(values.of("train.patience")) else ""
    return f"Training ran for {at_most}{' or '.join(lengths)} of {optimisers}{_in_brackets(details)}."


def _tuning(variants: Sequence[Variant]) -> str:
    tune = _tried(candidate for variant in variants for candidate in variant.candidates)
    if not tune:
        return "No setting was tuned."
    pilots = max(len(variant.pilot_seeds) for variant in variants)
    best = "the one with the best validation score"
    if any(variant.has_rows for variant in variants):
        tasks = [variant.settings.task for variant in variants]
        by_loss = all(task.kind != "links" for task in tasks) and not any(map(names_its_scores, variants))
        reconstructs = all(task.reconstruct for task in tasks)
        where = "the training pairs" if reconstructs else "a validation set that was not trained on"
        asked = (deciding_metric_of_the_task(one).noun for one in variants if one.tune_by)
        score = next(asked, "loss") if by_loss else "score"
        best = f"the one with the best {score} on {where}"
    ranges = listed([f"{name} {_as_set(tried)}" for name, tried in tune.items()], 99)
    if pilots:
        return (
            f"For each curve and training set size we trained every combination of {ranges} on "
            f"{counted(pilots, 'pilot seed')}, and chose {best}. The "
            "reported seeds are other ones, trained with that choice, so the intervals are conditional on it."
        )
    return (
        f"For each curve, training set size and seed we trained every combination of {ranges}, and report "
        f"the test score of {best}."
    )


def _precision(spec: dict[str, Any]) -> list[str]:
    precision = spec.get("precision")
    if not precision:
        return []
    return [
        f"We added seeds to all curves, up to {precision['max_seeds']}, until every exponent's interval was within "
        f"±{precision['half_width']:g} at two successive seed counts of five or more. To allow for this stopping "
        "rule, those intervals are reported no narrower than that; other intervals are not adjusted for it."
    ]


def _outcome(seeds: int, variants: Sequence[Variant], trials: pd.DataFrame) -> str:
    cells = seeds * sum(len(variant.curvatures) * len(variant.token_counts) for variant in variants)
    statuses = trials.status[trials.selected]
    finished, diverged = int((statuses == "ok").sum()), int((statuses == "diverged").sum())
    fates = {"diverged": diverged, "have no result": cells - finished - diverged}
    lost = [f"{count} {fate}" for fate, count in fates.items() if count > 0]
    outcome = f"Of {cells} cells, {listed(lost)}; these are left out." if lost else f"All {cells} cells finished."
    used = dict.fromkeys(one for versions in trials.versions.dropna().unique() for one in versions.split(", "))
    return f"{outcome} Software: {', '.join(used)}." if used else outcome


def _in_brackets(details: list[str]) -> str:
    return f" ({', '.join(details)})" if details else ""


def _as_set(values: list[Any]) -> str:
    return "{" + ", ".join(map(_written, values)) + "}"


def _written(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} = {_written(item)}" for name, item in value.items()) or "none"
    if isinstance(value, bool) or value is None:
        return {True: "yes", False: "no", None: "none"}[value]
    return f"{value:g}" if isinstance(value, float) else " and ".join(value) if isinstance(value, tuple) else str(value)
