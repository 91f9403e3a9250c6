"""A pretrained encoder as a torch module, with its tokenizer and its pooling. No code from the hub is run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hyt_core.models.pretrained.files import FIELD
from hyt_core.models.pretrained.recipe import Recipe
from hyt_core.settings import InputError

_TOKENS_AT_ONCE = {"cpu": 1024, "cuda": 16_384}  # with padding
_TOKENS_OF_A_PASS = 150  # on a CPU, a pass forward and back costs as much as this many more tokens


class Encoder(nn.Module):
    """Maps ids and a mask, each [batch, length] and padded on the right, to states [batch, length, width]."""

    def __init__(self, folder: Path, recipe: Recipe) -> None:
        super().__init__()
        self._folder = folder
        self._recipe = recipe
        self._tokenizer, self.network = _load(folder)
        self.width = int(self.network.config.hidden_size)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        groups = _by_length(mask.sum(1)) if self.training and ids.device.type == "cpu" else []
        if len(groups) < 2:
            return self._states(ids, mask)
        states = torch.zeros(*ids.shape, self.width)
        for rows in groups:
            longest = int(mask[rows[0]].sum())
            states[rows, :longest] = self._states(ids[rows, :longest], mask[rows, :longest])
        return states

    def _states(self, ids: Tensor, mask: Tensor) -> Tensor:
        ids = ids.masked_fill(~mask, self._tokenizer.pad_token_id or 0)
        states: Tensor = self.network(input_ids=ids, attention_mask=mask.long()).last_hidden_state
        return states

    def tokenize(self, texts: list[str]) -> list[list[int]]:
        recipe = self._recipe
        texts = [recipe.prompt + text for text in texts]
        if recipe.lower_case:
            texts = [text.lower() for text in texts]
        rows = self._tokenizer(texts, truncation=True, max_length=recipe.max_length)["input_ids"]
        return [ids or [0] for ids in rows]

    def batches(self, texts: list[str]) -> Iterator[tuple[list[int], Tensor, Tensor]]:
        """Yield the places, ids and mask of texts of like length, so that little is spent on padding."""
        device = next(self.parameters()).device
        rows = self.tokenize(texts)
        waiting = sorted(range(len(rows)), key=lambda place: len(rows[place]), reverse=True)
        while waiting:
            longest = len(rows[waiting[0]])
            count = max(_TOKENS_AT_ONCE[device.type] // longest, 1)
            places = [place for place in waiting[:count] if len(rows[place]) > 0.8 * longest]
            del waiting[: len(places)]
            ids = nn.utils.rnn.pad_sequence([torch.tensor(rows[place]) for place in places], True, -1).to(device)
            yield places, ids, ids >= 0

    @torch.no_grad()
    def sentence_vectors(self, texts: list[str]) -> NDArray[np.float32]:
        """Return [texts, features], pooled as the model prescribes."""
        places = []
        pooled = []
        for some_places, ids, mask in self.batches(texts):
            states = self(ids, mask)
            places += some_places
            pooled.append(torch.cat([_pool(mode, states, mask) for mode in self._recipe.pooling], 1).cpu())
        vectors = torch.cat(pooled)[np.argsort(places)]
        for layer in self._recipe.dense:
            weights = safetensors.torch.load_file(self._folder / layer.folder / "model.safetensors")
            weights = {name: weight.float() for name, weight in weights.items()}
            vectors = nn.functional.linear(vectors, weights["linear.weight"], weights.get("linear.bias"))
            vectors = vectors.tanh() if layer.has_tanh else vectors
        return (nn.functional.normalize(vectors) if self._recipe.normalise else vectors).numpy()


def _by_length(lengths: Tensor) -> list[Tensor]:
    """Group a batch's rows, the longest first, wherever the padding that this saves outweighs a further pass."""
    lengths, rows = lengths.sort(descending=True, stable=True)
    groups: list[Tensor] = []
    while True:
        saved = (lengths[0] - lengths) * torch.arange(len(rows), 0, -1)  # by a cut before each row
        cut = int(saved.argmax())
        if saved[cut] <= _TOKENS_OF_A_PASS:
            return [*groups, rows]
        groups.append(rows[:cut])
        lengths, rows = lengths[cut:], rows[cut:]


def _pool(mode: str, states: Tensor, mask: Tensor) -> Tensor:
    lengths = mask.sum(1)
    if mode == "cls":
        return states[:, 0]
    if mode == "lasttoken":
        return states[torch.arange(len(states), device=states.device), lengths - 1]
    if mode == "max":
        return states.masked_fill(~mask[..., None], -torch.inf).amax(1)
    weights = mask * mask.cumsum(1) if mode == "weightedmean" else mask  # [batch, length]
    total = weights.sum(1, keepdim=True)
    return (states * weights[..., None]).sum(1) / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)


def _load(folder: Path) -> tuple[Any, Any]:
    """Load the tokenizer and the network. Raises `InputError` where transformers would quietly make either up."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    local: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
    # By default transformers fetches compiled kernels from the hub, and a model's configuration may name more.
    no_kernels = {"use_kernels": False, "attn_implementation": None, "experts_implementation": None}
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **local)
        network, report = transformers.AutoModel.from_pretrained(
            folder, dtype=torch.float32, weights_only=True, output_loading_info=True, **local, **no_kernels
        )
    except Exception as error:  # the library has no kind of its own
        raise InputError(f"transformers cannot load it: {' '.join(str(error).split())[:400]}", FIELD) from None

    missing = sorted(name for name in report["missing_keys"] if not name.startswith(("pooler.", "decoder.")))
    if missing:
        raise InputError(f"its files lack {len(missing)} of its weights, such as {missing[0]}", FIELD)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError("it has no tokenizer; save one in the same folder, with save_pretrained", FIELD)
    if hasattr(network, "encoder") and hasattr(network, "decoder"):
        network = network.encoder
    return tokenizer, network.eval()
