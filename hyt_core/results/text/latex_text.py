"""Turn a user's text into LaTeX that pdflatex compiles with no package, and that can wrap in a narrow column."""

import re
import unicodedata

_SYMBOLS = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "[": "{[}",
    "*": "{*}",
    "–": "--",
    "—": "---",
}
_IN_MATHS = {
    "−": "-",
    "′": "'",
    "°": r"^\circ",
    "µ": r"\mu",
    "ϵ": r"\epsilon",
    "ϕ": r"\phi",
    "ℓ": r"\ell",
    "√": r"\surd",
}
_IN_MATHS |= {"×": r"\times", "·": r"\cdot", "±": r"\pm", "≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "≈": r"\approx"}
_IN_MATHS |= {"∞": r"\infty", "→": r"\to", "←": r"\gets", "∝": r"\propto", "∇": r"\nabla", "ς": r"\varsigma"}
_LATIN_LOOKALIKES = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))  # which have no command
_AS_THEY_ARE = "ßæÆœŒøØłŁı¡¿§©‘’“”…"  # LaTeX's default encoding has these
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"
_LONGEST_WORD = 10  # letters, after which a line may break

NEEDS_UNICODE = r"\ifdefined\Umathchar"  # true under XeLaTeX and LuaLaTeX


def latex_text(text: str) -> str:
    """Escape text. The numbers after its equals signs get a true minus."""
    words = re.sub(r"(?<== )-(?=\d)", "−", unicodedata.normalize("NFC", text)).split()
    return " ".join(r"\allowbreak{}".join("".join(map(_letter, piece)) for piece in _pieces(word)) for word in words)


def _pieces(word: str) -> list[str]:
    """Cut a long word where it may break: after its punctuation, and else after every few letters."""
    if len(word) <= _LONGEST_WORD:
        return [word]
    return re.findall(rf".{{0,{_LONGEST_WORD - 1}}}[._/=,:-](?!\d)|.{{1,{_LONGEST_WORD}}}", word)


def _letter(letter: str) -> str:
    if letter in _SYMBOLS:
        return _SYMBOLS[letter]
    if letter in _IN_MATHS:
        return f"${_IN_MATHS[letter]}$"
    if letter in _LATIN_LOOKALIKES:
        return _LATIN_LOOKALIKES[letter]
    greek = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(letter, ""))
    if greek and "Α" <= letter <= "ω":
        name = greek[2].lower().replace("lamda", "lambda")
        return f"$\\{name.capitalize() if greek[1] == 'CAPITAL' else name}$"
    script = re.match(r"<(super|sub)>", unicodedata.decomposition(letter))
    if script:
        return f"\\text{script[1]}script{{{''.join(map(_letter, unicodedata.normalize('NFKC', letter)))}}}"
    is_accented = len(unicodedata.normalize("NFD", letter)) == 2 and letter < "\u0180"
    if (
        " " <= letter <= "~"
        or letter in _AS_THEY_ARE
        or (is_accented and unicodedata.normalize("NFD", letter)[1] in _ACCENTS)
    ):
        return letter
    as_typed = letter if letter.isprintable() else ""
    return rf"{{{NEEDS_UNICODE} {as_typed}\else\allowbreak U+{ord(letter):04X}\fi}}"
