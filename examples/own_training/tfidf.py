"""TF-IDF with logistic regression, on the rows that a sweep gives it. examples/arms.yaml sets it against HyT."""

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline


def train(train: pd.DataFrame, validation: pd.DataFrame, test: pd.DataFrame, C: float) -> dict[str, float]:
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=C, max_iter=1000)).fit(train.text, train.label)
    return {
        "test_accuracy": model.score(test.text, test.label),
        "validation_accuracy": model.score(validation.text, validation.label),
    }
