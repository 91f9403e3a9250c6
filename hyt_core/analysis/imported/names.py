"""What a column's name says about it."""

import re
import unicodedata
from functools import lru_cache

from hyt_core.readers.records import plain_name

_COUNTED = r"(?:tokens?|samples?|examples?)"
_TRAIN = r"train(?:ing)?"
_MEAN = r"(?:mean|avg|average)"
_SD = r"(?:sd|std|st_?dev|std_dev|standard_deviation)"
_SEM = r"(?:se|sem|st(?:andar)?d_?err(?:or)?)"
_ERROR = r"rmse|mse|mae|err|error|loss|nll|bpb|bpc|ppl|perplexity|cross_entropy|ce|wer|cer|risk"
_SCORE = r"accuracy|acc|f1|auc|auroc|score|bleu|rouge\w*|r2|em|exact_match|top_?[15]|precision|recall|reward"

# The amount of data, from the best evidence to the weakest.
AMOUNT = re.compile(
    rf"(?:(?:n|num|total|seen|consumed|input|{_TRAIN})_)*{_COUNTED}(?:_(?:counts?|seen|trained))?"
    rf"|(?:{_TRAIN}(?:_set)?|data(?:_?set)?|sample)_sizes?(?:_abs)?|(?:size|n|num)_?{_TRAIN}"
)
SHORT_AMOUNT = re.compile("t")
AMBIGUOUS_AMOUNT = re.compile("n|d|x|size")
STEP = re.compile(r"(?:(?:trainer_)?global_)?steps?|iter|(?:training_)?iterations?")
EPOCH = re.compile("epochs?")

SIZE = re.compile(r"(?:(?:n|num|total|model|active)_)*(?:params?|parameters)(?:_\w+)?|model_size|n(?:_no\w+)?")
COMPUTE = re.compile(r"(?:(?:total|train|training)_)?(?:flops?|compute)(?:_\w+)?")
SEED = re.compile(r"(?:(?:outer|inner|random)_)?seed|random_state|repeat|replicate|fold")
CURVATURE = re.compile("curvature|c")
KIND_OF_RUN = re.compile(
    r"(?:model|method|arch|architecture|learner|algorithm|optimi[sz]er|dataset|task|family|domain)(?:_name|_type)?"
)
HYPERPARAMETER = re.compile(r"lr|learning_rate|batch_size|weight_decay|dropout|width|depth|(?:n_|num_)?layers|d_model")
RATIO = re.compile(r"\w+_per_\w+|(?:\w+_)?(?:ratio|multiplier)")
STATE = re.compile("state|status")
INCIDENTAL = re.compile(  # says nothing of how a run was set up
    r"(?:\w+_)?(?:time|timestamp|date|datetime|created|duration|runtime|seconds?|id|index|number|notes?|comments?"
    r"|host|hostname|ip|pid|path|logdir|url|done|state|status|grad_norm)(?:_\w+)?"
)

ERROR = re.compile(rf"(?:\w+_)?(?:{_ERROR})(?:_\w+)?")
SCORE = re.compile(rf"(?:\w+_)?(?:{_SCORE})(?:_\w+)?")
VAGUE_VALUE = re.compile(rf"y|value|{_MEAN}")
SD = re.compile(rf"(?:\w+_)?{_SD}(?:_\w+)?")
SEM = re.compile(rf"(?:\w+_)?{_SEM}(?:_\w+)?")
STATISTIC = re.compile(
    rf"(?:\w+_)?(?:{_SD}|{_SEM}|min|max|var|ci\d*|low|high|lower|upper|baseline)(?:_\w+)?"
    r"|(?:\w+_)?(?:error_?bars?|margin_of_error|(?:acc|accuracy|f1|auc|score|loss|rmse|mse|mae)_err(?:or)?)"
)
RUN_COUNT = re.compile(r"(?:n_|num_)?(?:seeds|runs|repeats|trials|folds)|(?:\w+_)?count|n")
NUMBERED_RUN = re.compile(
    rf"((test_|val_)?({_ERROR}|y)_)?(seed|run|rep|repeat|trial|fold|s|r)?_?\d+(_(test_|val_)?({_ERROR}|y))?"
)
SUMMARY = re.compile(rf"{_MEAN}|{_SD}|{_SEM}|median|min|max|(?:grand_)?totals?|sum|overall")

_LOGARITHM = re.compile(r"(log_?10|log_?2|ln)_(.+)")
_UNITS = {"k": 3, "thousand": 3, "m": 6, "mn": 6, "million": 6, "b": 9, "bn": 9, "g": 9, "billion": 9}
_UNITS |= {"t": 12, "trillion": 12, "p": 15, "e": 18}  # as powers of ten
_UNIT = rf"(?:in_)?(?:(?P<word>{'|'.join(_UNITS)})s?|x?_?(?:1e|10_)(?P<power>\d\d?))"
_UNIT_AFTER = re.compile(rf"(?P<stem>.+?)_{_UNIT}")
_UNIT_BEFORE = re.compile(r"(?P<word>[kmbgtpe])_?(?P<stem>params|tokens|flops?)")
_PETAFLOP_DAYS = re.compile(r"(?:\w+_)?(?:pf|pflops?|petaflops?)(?:_s)?_days?")
_BASES = {"log10": 10.0, "log2": 2.0, "ln": 2.718281828459045}
_USUAL = (AMOUNT, SHORT_AMOUNT, AMBIGUOUS_AMOUNT, STEP, SEED, CURVATURE, VAGUE_VALUE, re.compile(f"run|{_ERROR}"))


@lru_cache(4096)
def stem(name: str) -> str:
    """Return a name without its unit, its logarithm, or the prefix that Optuna, Ray Tune or scikit-learn gives it."""
    plain = _plain(name)
    if not SIZE.fullmatch(plain) or re.match(
        r"params?_(?!total|count|non?_|active|in_|[kmb]n?$|[mb]illions?$|x?_?1[e0])", plain
    ):
        plain = re.sub(r"^(?:params?|config|user_attrs)_", "", plain)
    plain = found[2] if (found := _LOGARITHM.fullmatch(plain)) else plain
    return _without_unit(plain)[0]


def _plain(name: str) -> str:
    return plain_name(unicodedata.normalize("NFKC", re.sub("10(?=[⁰¹²³⁴⁵⁶⁷⁸⁹])", "10^", name[:200])))


def _without_unit(plain: str) -> tuple[str, float]:
    if _PETAFLOP_DAYS.fullmatch(plain):
        return "flops", 8.64e19
    if not (found := _UNIT_BEFORE.fullmatch(plain) or _UNIT_AFTER.fullmatch(plain)):
        return plain, 1.0
    return found["stem"], 10.0 ** (_UNITS[found["word"]] if found["word"] else int(found["power"]))


def says(name: str, *patterns: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(stem(name)) for pattern in patterns)


def is_usual(cell: str) -> bool:
    """Tell a header's cell from a title, or from data."""
    return says(cell, *_USUAL) or (says(cell, ERROR) and held_out_rank(cell) != _UNSAID and " " not in cell.strip())


def unit_of(name: str) -> float:
    """Return what the numbers under a name such as `Tokens (B)` are to be multiplied by."""
    return _without_unit(_plain(name))[1]


def base_of(name: str) -> float | None:
    """Return the base, if the name says that the column holds logarithms."""
    return _BASES[found[1].replace("_", "")] if (found := _LOGARITHM.fullmatch(plain_name(name))) else None


_SPLITS = (("test",), ("val", "valid", "validation", "eval", "dev"), (), ("train", "training"))
_UNSAID = _SPLITS.index(())


def held_out_rank(name: str) -> int:
    """Rank a measurement by its split: the test set first, and the training set last."""
    words = stem(name).split("_")
    return next((rank for rank, split in enumerate(_SPLITS) if any(word in split for word in words)), _UNSAID)


def quantity(name: str) -> str:
    """Return what a mean or a spread is of: `mae` for both `mae_mean` and `std_mae`."""
    return re.sub(rf"(?:^|_)(?:{_MEAN}|{_SEM}|{_SD})(?=_|$)", "", stem(name)).strip("_")
