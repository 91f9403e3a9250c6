"""Read how a pretrained model turns a text into one vector, from the files that sentence-transformers writes.

A model without those files gets the mean over its tokens. Nothing that the files name is ever imported.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyt_core.models.pretrained.files import FIELD, read_json
from hyt_core.settings import InputError
from hyt_core.settings.errors import quoted

_POOLING = {  # by the key that older files switch it on with
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_INSTEAD = "Train it in a function of your own (model.kind: function)"


@dataclass(frozen=True)
class Dense:
    folder: str
    has_tanh: bool


@dataclass(frozen=True, kw_only=True)
class Recipe:
    prompt: str  # goes before each text
    lower_case: bool
    max_length: int  # in tokens
    pooling: tuple[str, ...]  # whose vectors are joined end to end
    dense: tuple[Dense, ...]  # layers after the pooling
    normalise: bool


@dataclass(frozen=True)
class Size:
    """A rough size, from the configuration alone."""

    width: int
    layer_weights: int
    embedding_weights: int


def read_recipe(folder: Path, max_length: int) -> Recipe:
    """Raises `InputError` for a model that needs more than transformers' own code and these steps."""
    config = read_json(folder / "config.json", {})
    if "AutoModel" in config.get("auto_map", ()) or "quantization_config" in config:
        raise InputError(f"this model needs code from the hub, which is never run. {_INSTEAD}", FIELD)
    if "model_type" not in config:
        raise InputError("it has no config.json with a model_type, so transformers cannot build it", FIELD)

    modules = read_json(folder / "modules.json", [])
    steps = [str(module.get("type")).rpartition(".")[2] for module in modules]
    paths = [str(module.get("path")) for module in modules]
    is_known = re.fullmatch("Transformer Pooling( Dense)*( Normalize)?", " ".join(steps))
    if modules and not (is_known and paths[0] == "" and all(re.fullmatch(r"\d_\w+", path) for path in paths[1:])):
        raise InputError(f"its steps {quoted(steps, 200)} are not those of a sentence encoder. {_INSTEAD}", FIELD)

    pooling = read_json(folder / paths[1] / "config.json", {}) if modules else {}
    of_texts = read_json(folder / "sentence_bert_config.json", {})
    of_prompts = read_json(folder / "config_sentence_transformers.json", {})
    prompt = (of_prompts.get("prompts") or {}).get(of_prompts.get("default_prompt_name")) or ""
    if prompt and pooling.get("include_prompt") is False:
        raise InputError(f"it leaves its prompt out of the pooling, which is not supported. {_INSTEAD}", FIELD)
    tokenizer = read_json(folder / "tokenizer_config.json", {})
    limits = (of_texts.get("max_seq_length"), tokenizer.get("model_max_length"), config.get("max_position_embeddings"))
    return Recipe(
        prompt=prompt,
        lower_case=bool(of_texts.get("do_lower_case")),
        max_length=int(min([max_length, *(limit for limit in limits if limit and limit > 0)])),
        pooling=_pooling_modes(pooling),
        dense=tuple(_dense(folder, path) for step, path in zip(steps, paths, strict=True) if step == "Dense"),
        normalise="Normalize" in steps,
    )


def read_size(folder: Path) -> Size:
    config = read_json(folder / "config.json", {})

    def number(*names: str, usual: int) -> int:
        return next((config[name] for name in names if isinstance(config.get(name), int)), usual)

    width = number("hidden_size", "dim", "d_model", "n_embd", usual=768)
    layers = number("num_hidden_layers", "n_layers", "num_layers", "n_layer", usual=12)
    return Size(width, 12 * layers * width**2, number("vocab_size", usual=30_000) * width)


def _pooling_modes(config: dict[str, Any]) -> tuple[str, ...]:
    named = config.get("pooling_mode") or [mode for key, mode in _POOLING.items() if config.get(key)] or "mean"
    modes = (named,) if isinstance(named, str) else tuple(named)
    if not set(modes) <= set(_POOLING.values()):
        raise InputError(f"its pooling {quoted(named)} is not known. {_INSTEAD}", FIELD)
    return modes


def _dense(folder: Path, path: str) -> Dense:
    config = read_json(folder / path / "config.json", {})
    activation = str(config.get("activation_function", "Tanh")).rpartition(".")[2]
    if activation not in ("Tanh", "Identity") or config.get("use_residual"):
        raise InputError(f"its layer {path} is more than a linear map and a tanh. {_INSTEAD}", FIELD)
    return Dense(path, has_tanh=activation == "Tanh")
