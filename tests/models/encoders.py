"""A tiny BERT with random weights, saved as transformers and sentence-transformers save theirs."""

import functools
import json
import os
import shutil
import tempfile
from pathlib import Path

import torch

from tests.support import letter_tokenizer

WIDTH = 16


@functools.cache
def tiny_encoder():
    import transformers

    folder = Path(tempfile.mkdtemp(prefix="encoder", dir=Path(os.environ["HYT_STORE"]).parent))
    vocabulary = letter_tokenizer()["model"]["vocab"] | {"[MASK]": len(letter_tokenizer()["model"]["vocab"])}
    sizes = {"hidden_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.BertConfig(
        vocab_size=len(vocabulary), max_position_embeddings=64, initializer_range=0.2, **sizes
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        transformers.BertModel(config).save_pretrained(folder)
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return str(folder)


def copy_of_the_encoder(folder, *steps, **files):
    """`steps` follow the transformer in modules.json, and `files` are JSON by name, with __ for a slash."""
    shutil.copytree(tiny_encoder(), folder)
    if steps:
        paths = ["", *(f"{number}_{step}" for number, step in enumerate(steps, 1))]
        types = (f"sentence_transformers.models.{step}" for step in ("Transformer", *steps))
        files["modules"] = [{"path": path, "type": kind} for path, kind in zip(paths, types, strict=True)]
    for name, content in files.items():
        path = folder / f"{name.replace('__', '/')}.json"
        path.parent.mkdir(exist_ok=True)
        is_merged = path.exists() and isinstance(content, dict)
        path.write_text(json.dumps(json.loads(path.read_text()) | content if is_merged else content))
    return folder
