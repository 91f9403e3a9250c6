"""Helpers that several test modules share."""

import string
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the reference material in ../shared is absent")


def wait_for(condition, seconds=120, every=0.1):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(every)
    return value


def letter_tokenizer():
    """A BERT-style WordPiece whose pieces are single characters, so that a test can count tokens by eye."""
    letters = string.ascii_lowercase + string.digits + string.punctuation
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{letter}" for letter in letters)]
    normalizer = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": True}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {
        "version": "1.0",
        "added_tokens": [{"id": i, "content": piece, "special": True, **flags} for i, piece in enumerate(pieces[:4])],
        "normalizer": {"type": "BertNormalizer", **normalizer},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "sep": ["[SEP]", 3], "cls": ["[CLS]", 2]},
        "decoder": None,
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {piece: i for i, piece in enumerate(pieces)},
        },
    }


def contents(folder):
    """Every file in and below a folder, to show that nothing has changed."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def client_without_ray(store, **options):
    """A client of a service whose Ray is away, so that sweeps stay queued."""
    from fastapi.testclient import TestClient

    from hyt_core.sweep.cluster.jobs import Jobs
    from hyt_core.sweep.cluster.node import free_port
    from hyt_service.api.app import create_app
    from hyt_service.api.upkeep import Upkeep

    app = create_app(store, Upkeep(store, Jobs(f"http://127.0.0.1:{free_port()}")), **options)
    return TestClient(app, base_url="http://127.0.0.1:8000")
