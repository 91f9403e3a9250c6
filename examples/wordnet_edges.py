"""Write the hierarchy of WordNet's nouns as a file of edges, for the distance task.

It reads the database of Debian's `wordnet-base` package. WordNet's licence notice is written beside the edges.
"""

import argparse
from collections import defaultdict
from pathlib import Path

HYPERNYMS = ("@", "@i")  # pointers to a synset's class: "is a kind of", and "is an instance of"


def read_nouns(lines: list[str]) -> tuple[dict[str, str], dict[str, list[str]]]:
    """Return each synset's name, and its children, by offset. The format is that of `man wndb`."""
    names, children = {}, defaultdict(list)
    for line in lines:
        offset, _, _, word_count, *fields = line.partition("|")[0].split()
        names[offset] = f"{fields[0]}.{offset}"
        pointers = fields[2 * int(word_count, 16) + 1 :]  # each is a symbol, an offset, a part of speech and a code
        for symbol, parent in zip(pointers[::4], pointers[1::4], strict=True):
            if symbol in HYPERNYMS:
                children[parent].append(offset)
    return names, children


def descendants(root: str, children: dict[str, list[str]]) -> set[str]:
    return {root}.union(*(descendants(child, children) for child in children.get(root, ())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the .tsv file to write")
    parser.add_argument("--under", default="entity", help="keep this noun and all below it, such as mammal")
    parser.add_argument("--database", type=Path, default=Path("/usr/share/wordnet/data.noun"))
    arguments = parser.parse_args()
    if not arguments.database.is_file():
        parser.error(f"there is no {arguments.database}; install Debian's wordnet-base, or give --database")

    lines = arguments.database.read_text(encoding="utf-8").splitlines()
    names, children = read_nouns([line for line in lines if not line.startswith(" ")])
    senses = [offset for offset, name in names.items() if arguments.under in (name, name.rpartition(".")[0])]
    if not senses:
        parser.error(f"no synset of nouns has {arguments.under!r} as its first word")
    kept = max((descendants(sense, children) for sense in senses), key=len)
    edges = [f"{names[parent]}\t{names[child]}" for parent in sorted(kept) for child in children.get(parent, ())]

    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    arguments.output.write_text("\n".join(["parent\tchild", *edges, ""]), encoding="utf-8")
    notice = [line.strip().partition(" ")[2] for line in lines if line.startswith(" ")]
    arguments.output.with_name("LICENSE.wordnet.txt").write_text("\n".join([*notice, ""]), encoding="utf-8")
    print(f"Wrote {len(edges):,} edges between {len(kept):,} nouns to {arguments.output}")


if __name__ == "__main__":
    main()
