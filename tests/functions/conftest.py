import random

import pandas as pd
import pytest

from hyt_core.store import Store


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture(scope="session")
def tickets(tmp_path_factory):
    """A file of three classes of unequal size, whose words give each away now and then. Users have ten rows each."""
    chance = random.Random(0)
    topics = ["card"] * 300 + ["loan"] * 200 + ["tax, émigré"] * 100
    chance.shuffle(topics)
    texts = [
        f"Ticket {number}: "
        + " ".join(f"{chance.choice([topic[:3], 'any', 'any'])}{chance.randrange(40)}" for _ in range(6))
        for number, topic in enumerate(topics)
    ]
    path = tmp_path_factory.mktemp("tickets") / "tickets.csv"
    pd.DataFrame({"text": texts, "label": topics, "user": [f"u{row % 60}" for row in range(600)]}).to_csv(
        path, index=False
    )
    return str(path)
