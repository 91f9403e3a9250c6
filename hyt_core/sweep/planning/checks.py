"""Check a sweep's model settings before anything is trained."""

from hyt_core.data.corpus import Corpus
from hyt_core.settings import InputError, Settings
from hyt_core.settings.sweep import Spec
from hyt_core.settings.trial import OPTION
from hyt_core.tasks.registry import task_kind
from hyt_core.tasks.vocabulary import largest_vocabulary

MAX_PARAMETERS = 100_000_000
MAX_ACTIVATIONS = 2**30  # numbers that a batch holds across the layers


def check_custom_settings(spec: Spec) -> None:
    """Refuse settings that no model of the sweep would use."""
    kinds = spec.vary.get("model.kind", [spec.model.kind])
    axes = spec.vary | spec.tune
    has_options = spec.model.options or any(f"{axis}.".startswith(OPTION) for axis in axes)
    if "custom" not in kinds and (spec.model.factory or has_options):
        field = "model.factory" if spec.model.factory else "model.options"
        raise InputError("is used only with model.kind: custom", field)
    if "hyt" not in kinds and any(axes.get("model.learn_curvature", [spec.model.learn_curvature])):
        raise InputError("is used only with model.kind: hyt", "model.learn_curvature")


def check_model(settings: Settings, corpus: Corpus | None) -> None:
    """Refuse a model that is too large, or that could not learn."""
    model, task = settings.model, settings.task
    if model.kind == "hyt" and model.norm == "layer" and model.dim == 1:
        raise InputError("layer norm would turn a single coordinate into a constant; raise model.dim", "model.norm")
    per_token = model.depth * (4 * model.heads * model.head_dim + 2 * model.hidden)
    tables = 2 if task_kind(task.kind).logits_per_token(settings, corpus) else 1  # the read-out is one too
    if (parameters := model.dim * (per_token + tables * largest_vocabulary(settings.data, corpus))) > MAX_PARAMETERS:
        raise InputError(f"has about {parameters:,} parameters, and the limit is {MAX_PARAMETERS:,}", "model")
    length = int((corpus.offsets[1:] - corpus.offsets[:-1]).max()) if corpus else task.n
    if settings.train.batch_size * length * (per_token + 8 * model.dim * model.depth) > MAX_ACTIVATIONS:
        raise InputError(f"a batch of this model would hold over {MAX_ACTIVATIONS:,} numbers", "train.batch_size")
