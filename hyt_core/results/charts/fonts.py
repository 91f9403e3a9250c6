"""Find installed fonts for the letters that matplotlib's own font lacks, such as Chinese or Japanese ones."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

log = logging.getLogger(__name__)

_DEFAULT = "DejaVu Sans"
_ADVICE = "No installed font has some of these letters. Install one that does, such as Debian's fonts-noto-cjk."


@contextmanager
def without_glyph_warnings() -> Iterator[None]:
    """Silence matplotlib's warning for each missing letter, since `with_fonts` gives one for all."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def with_fonts(figure: Figure) -> Figure:
    """Let a figure's texts fall back on fonts that have their letters. If there is none, it and the log say so."""
    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    wanted = {ord(letter) for text in texts for letter in text.get_text() if letter.isprintable()}
    missing = wanted - _letters_of(font_manager.findfont(_DEFAULT))
    families = []
    for path in sorted(font_manager.findSystemFonts()) if missing else ():
        if missing & _letters_of(path):
            missing -= _letters_of(path)
            families.append(_family(path))
        if not missing:
            break
    for text in texts if families else ():
        text.set_fontfamily([_DEFAULT, *families])
    if missing:
        figure.text(0, 1, _ADVICE, fontsize=4, verticalalignment="top")
        _warn_once()
    return figure


@lru_cache(4)
def _letters_of(path: str) -> frozenset[int]:
    with suppress(RuntimeError, OSError):  # not every font file can be drawn from
        font = FT2Font(path)
        return frozenset(font.get_charmap() if font.scalable else ())
    return frozenset()


@cache
def _family(path: str) -> str:
    font_manager.fontManager.addfont(path)  # matplotlib's own list is from when it first ran
    return FT2Font(path).family_name


@cache
def _warn_once() -> None:
    log.warning(_ADVICE)
