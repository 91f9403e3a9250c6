"""Made-up books, laid out as plain-text editions are."""

import random
import textwrap

WORDS = ["the", "a", "miller", "river", "walked", "slowly", "into", "evening,", "and", "said", "nothing", "of", "café"]


def write_books(folder, books=5, paragraphs=30):
    """Return each book's paragraphs, by its file's name."""
    folder.mkdir()
    chance = random.Random(0)

    def sentence():
        return " ".join(chance.choices(WORDS, k=chance.randint(6, 20))).capitalize().rstrip(",") + "."

    written = {}
    for number in range(books):
        body = [" ".join(sentence() for _ in range(5)) for _ in range(paragraphs)]
        written[f"{number}.txt"] = parts = [f"Text, and Story {number}; by a Miller", *body]
        text = "\n\n\n".join(textwrap.fill(part, 70, initial_indent="  ") for part in parts) + "\n"
        (folder / f"{number}.txt").write_text(text, "utf-8-sig", newline="\r\n" if number % 2 else "\n")
    return written
