"""A small file of labelled texts, which words and letters predict well but not perfectly."""

import csv
import random

_WORDS = {
    "card": "card pin chip lost stolen",
    "cash": "cash atm note withdraw coin",
    "fees": "fee charge cost extra price",
    "loan": "loan borrow rate owe debt",
    "<b>=app</b>": "app login phone crash code",
}


def write_labelled(path, rows=240):
    chance = random.Random(0)
    every = [*" ".join(_WORDS.values()).split(), "my", "the", "why", "help", "please"]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label", "score"])
        for _ in range(rows):
            label = chance.choices(list(_WORDS), [5, 4, 3, 2, 2])[0]
            words = chance.choices(_WORDS[label].split(), k=2) + chance.choices(every, k=chance.randint(2, 7))
            chance.shuffle(words)
            writer.writerow([" ".join(words), label, 40 + 3 * words.count("my") + len(label) + chance.random()])
    return str(path)
