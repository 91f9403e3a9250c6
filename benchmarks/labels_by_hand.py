"""The labels question as its asker would script it, with scikit-learn and sentence-transformers.

It has the features and the penalties of `ngrams` and `frozen`, and encodes each text once.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

SIZES, SEEDS = [500, 1000, 2000, 4000, 8000], 3


def main() -> None:
    from sentence_transformers import SentenceTransformer
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline, make_union

    folder = Path(os.environ["HYT_DATA_DIR"]) / "banking77"
    train, test = (pd.read_csv(folder / f"{name}.csv") for name in ("train", "test"))
    encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    train_vectors, test_vectors = (encoder.encode(part.text.tolist(), batch_size=64) for part in (train, test))
    shared = {"sublinear_tf": True, "dtype": np.float32}
    for seed in range(SEEDS):
        order = np.random.default_rng(seed).permutation(len(train))
        for size in SIZES:
            rows = order[:size]
            labels = train.category[rows]
            words = TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", **shared)
            letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), **shared)
            ngrams = make_pipeline(make_union(words, letters), LogisticRegression(C=20, solver="newton-cg"))
            frozen = LogisticRegression(C=20, max_iter=1000)
            of_ngrams = ngrams.fit(train.text[rows], labels).score(test.text, test.category)
            of_frozen = frozen.fit(train_vectors[rows], labels).score(test_vectors, test.category)
            print(seed, size, of_ngrams, of_frozen)


if __name__ == "__main__":
    main()
