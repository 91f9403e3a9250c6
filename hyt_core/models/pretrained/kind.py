"""What the kinds that start from `model.pretrained` share. It needs neither torch nor transformers."""

import importlib.util
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from hyt_core.data.corpus import Corpus
from hyt_core.models.kind import Activity, ModelKind, Runtime
from hyt_core.models.pretrained.files import FIELD, Pretrained, pin
from hyt_core.models.pretrained.recipe import Recipe, Size, read_recipe, read_size
from hyt_core.settings import InputError, Settings
from hyt_core.settings.trial import with_values

if TYPE_CHECKING:
    from hyt_core.models.pretrained.encoder import Encoder

USUAL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SETTINGS = (FIELD, "model.revision", "data.max_length")
PHRASES = {FIELD: "{}", "model.revision": "revision {}"}

_REQUIREMENT = "transformers>=5.27,<6"  # the package's extra, which one who installed a wheel has no folder to name
_LETTERS_PER_TOKEN = 4
_FLOPS = 7e10  # of one core


class PretrainedKind(ModelKind):
    tasks = ("classify", "regress")
    usual_task = "classify"
    leaves_cpus_out = True
    max_parameters = 10**10
    slow_imports = ("torch",)
    packages: tuple[str, ...] = ("transformers",)

    def reads_text(self, task: str | None) -> bool:
        return True

    def can_use_a_gpu(self, settings: Settings) -> bool:
        return True

    def resolved(self, settings: Settings, *, confined: bool) -> Settings:
        check_installed()
        model = pin(settings.model.pretrained or USUAL_ENCODER, settings.model.revision, confined=confined)
        return with_values(settings, {FIELD: model.name, "model.revision": model.revision})

    def check(self, settings: Settings, corpus: Corpus | None, source: str | None) -> None:
        recipe_of(settings)
        size = size_of(settings)
        if size.layer_weights + size.embedding_weights > self.max_parameters:
            raise InputError(f"is over the limit of {self.max_parameters:,} parameters", FIELD)

    def notices(self, settings: Settings, corpus: Corpus | None, source: str | None) -> list[str]:
        """Count the texts that are sure to be cut. A word is at least one token."""
        assert corpus is not None and corpus.text_offsets is not None
        longest = recipe_of(settings).max_length
        long_enough = np.flatnonzero(np.diff(corpus.text_offsets[::3]) > 2 * longest)
        cut = sum(len(text.split()) > longest for text in corpus.whole_texts(long_enough))
        texts = f"At least {cut:,} of {len(corpus.passages):,} texts"
        return [f"{texts} are cut to {longest} tokens for {settings.model.pretrained}."] if cut else []

    def forward_seconds(self, settings: Settings, corpus: Corpus | None) -> float:
        """Estimate the time that one core takes to encode a row."""
        assert corpus is not None
        tokens = min(corpus.letters_per_row / _LETTERS_PER_TOKEN + 2, recipe_of(settings).max_length)
        return 2 * size_of(settings).layer_weights * tokens / _FLOPS


def check_installed() -> None:
    if importlib.util.find_spec("transformers") is None:
        advice = f"Run `pip install '{_REQUIREMENT}'`"
        raise InputError(f"a pretrained model needs transformers, which is not installed. {advice}", "model.kind")


def pretrained(settings: Settings) -> Pretrained:
    return Pretrained(str(settings.model.pretrained), str(settings.model.revision))


def recipe_of(settings: Settings) -> Recipe:
    return _recipe(pretrained(settings), settings.data.max_length)


def size_of(settings: Settings) -> Size:
    return _size(pretrained(settings))


def load_encoder(settings: Settings, runtime: Runtime) -> "Encoder":
    """Load the encoder onto the CPU, after fetching it if need be."""
    from hyt_core.models.pretrained.encoder import Encoder

    check_installed()
    runtime.show(Activity(f"loading {settings.model.pretrained}"))
    encoder = Encoder(pretrained(settings).whole(), recipe_of(settings))
    runtime.show(None)
    return encoder


@lru_cache(64)
def _recipe(model: Pretrained, max_length: int) -> Recipe:
    return read_recipe(model.configuration(), max_length)


@lru_cache(64)
def _size(model: Pretrained) -> Size:
    return read_size(model.configuration())
