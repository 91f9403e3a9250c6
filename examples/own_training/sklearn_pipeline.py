"""How many digits does a scikit-learn pipeline need? Run it with `python examples/own_training/sklearn_pipeline.py`."""

from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils import shuffle

from hyt_core import run_sweep

images, digits = shuffle(*load_digits(return_X_y=True), random_state=0)
held_out = {"test": slice(0, 500), "validation": slice(500, 800)}


def train(train_size: int, seed: int, C: float) -> dict[str, float]:
    rows = shuffle(range(800, len(images)), random_state=seed)[:train_size]  # a prefix, so that subsets are nested
    model = make_pipeline(MinMaxScaler(), LogisticRegression(C=C, max_iter=1000)).fit(images[rows], digits[rows])
    return {f"{split}_accuracy": model.score(images[part], digits[part]) for split, part in held_out.items()}


if __name__ == "__main__":
    sweep = run_sweep(
        {
            "name": "digits",
            "model": {"kind": "function", "function": train},
            "train_sizes": [50, 100, 200, 400, 800],
            "tune": {"model.options.C": [0.1, 1, 10, 100, 1000]},
        }
    )
    print(sweep.fits.summary[0])
    print(sweep.forecast([1600, 3200], target=0.97).to_string())
