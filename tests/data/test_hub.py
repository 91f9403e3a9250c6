"""`hf:` sources, through the real `datasets`, with a local folder in place of the hub's repository."""

from functools import partial

import datasets
import pytest

from hyt_core import InputError
from hyt_core.data import hub
from hyt_core.data.loading import load_corpus
from hyt_core.settings import DataSettings

SPLITS = {"validation_matched": 2, "train": 4, "validation_mismatched": 8, "test_matched": 16}


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    (folder := tmp_path / "nli").mkdir()
    for split, rows in SPLITS.items():
        (folder / f"{split}.csv").write_text("text\n" + "".join(f"{split} {i}\n" for i in range(rows)))
    files = [{"split": split, "path": f"{split}.csv"} for split in SPLITS]
    configs = [{"config_name": name, "data_files": files} for name in ("mnli", "qnli")]
    (folder / "README.md").write_text(f"---\nconfigs: {configs}\n---\n")

    def from_the_folder(real, _, config, **options):
        return real(str(folder), config, cache_dir=tmp_path / "cache", **options)

    for name in ("load_dataset", "load_dataset_builder"):
        monkeypatch.setattr(datasets, name, partial(from_the_folder, getattr(datasets, name)))


def load(source):
    return load_corpus(DataSettings(source=source, tokenizer="bytes"))


def test_every_train_and_validation_split_is_read_even_where_datasets_would_keep_them_in_memory(monkeypatch):
    monkeypatch.setattr(datasets.config, "IN_MEMORY_MAX_SIZE", 2**30)
    corpus = load("hf:lab/nli:mnli")
    assert (corpus.report.rows, bytes(corpus.ids[:5].tolist())) == (14, b"train")


@pytest.mark.parametrize("source", ["hf:lab/nli", "hf:lab/nli:typo"])
def test_the_configs_are_listed(source):
    with pytest.raises(InputError, match=r"\['mnli', 'qnli'\].* Write hf:lab/nli:<config>"):
        load(source)


def test_a_gated_data_set_is_called_that(monkeypatch):
    def gated(*_):
        raise datasets.exceptions.DatasetNotFoundError("Dataset 'lab/nli' is a gated dataset on the Hub.")

    monkeypatch.setattr(datasets, "load_dataset_builder", gated)
    with pytest.raises(InputError, match="is a gated dataset"):
        load("hf:lab/nli")


def test_one_over_the_limit_is_refused_before_anything_is_fetched(monkeypatch, tmp_path):
    monkeypatch.setattr(hub, "MAX_DOWNLOAD_BYTES", 400)
    with pytest.raises(InputError, match="over the limit of 400 bytes"):
        load("hf:lab/nli:mnli")
    assert not list(tmp_path.rglob("*.arrow"))
