"""Keeps every test away from the user's store, cache, cluster and network."""

import json
import os
import string

import pytest

from tests.support import ROOT


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("RAY_", "AWS_", "HYT_"))]:
            if name != "HYT_REQUIRE_PROGRAMS":
                patch.delenv(name)
        patch.setenv("HYT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HYT_STORE", str(tmp_path_factory.mktemp("default-store")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("NO_PROXY", "127.0.0.1,localhost")
        patch.chdir(ROOT)
        yield


@pytest.fixture(scope="session")
def tokenizer(tmp_path_factory):
    """A BERT-style WordPiece whose pieces are single characters, so that a test can count tokens by eye."""
    letters = string.ascii_lowercase + string.digits + string.punctuation
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{letter}" for letter in letters)]
    normalizer = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": True}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    document = {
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
    path = tmp_path_factory.mktemp("tokenizer") / "tokenizer.json"
    path.write_text(json.dumps(document))
    return str(path)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    from tests.programs import seaweedfs

    with seaweedfs(tmp_path_factory.mktemp("s3")) as variables, pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        yield "s3://results"
