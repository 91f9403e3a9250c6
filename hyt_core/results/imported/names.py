"""Tell what a column of a table of results holds from its name: its part, its unit, and its logarithm."""

import re
import unicodedata
from functools import lru_cache

from hyt_core.readers.columns import LONGEST_NAME, Rule, named, plain_name, says

_COUNTED = r"(?:tokens?|samples?|examples?)"
_TRAIN = r"train(?:ing)?"
_VALIDATION = r"val|valid|validation|eval|dev"
_MEAN = r"(?:mean|avg|average)"
_SD = r"(?:sd|std|st_?dev|std_dev|standard_deviation)"
_SEM = r"(?:se|sem|st(?:andar)?d_?err(?:or)?)"
_ERROR = r"rmse|mse|mae|err|error|loss|nll|bpb|bpc|ppl|perplexity|cross_entropy|ce|wer|cer|risk"
_SCORE = r"accuracy|acc|f1|auc|auroc|score|bleu|rouge\w*|r2|em|exact_match|top_?[15]|precision|recall|reward"
_SIZE = r"(?:(?:n|num|total|model|active)_)*(?:params?|parameters)(?:_\w+)?|model_size|n(?:_no\w+)?"
_SUMMARY = rf"{_MEAN}|{_SD}|{_SEM}|median|min|max|(?:grand_)?totals?|sum|overall"

_SEARCHED_PARAMETER = re.compile(r"params?_(?!total|count|non?_|active|in_|[kmb]n?$|[mb]illions?$|x?_?1[e0])")
_LOGARITHM = re.compile(r"(log_?10|log_?2|ln)_(.+)")
_UNITS = {"k": 3, "thousand": 3, "m": 6, "mn": 6, "million": 6, "b": 9, "bn": 9, "g": 9, "billion": 9}
_UNITS |= {"t": 12, "trillion": 12, "p": 15, "e": 18}  # as powers of ten
_UNIT = rf"(?:in_)?(?:(?P<word>{'|'.join(_UNITS)})s?|x?_?(?:1e|10_)(?P<power>\d\d?))"
_UNIT_AFTER = re.compile(rf"(?P<stem>.+?)_{_UNIT}")
_UNIT_BEFORE = re.compile(r"(?P<word>[kmbgtpe])_?(?P<stem>params|tokens|flops?)")
_PETAFLOP_DAYS = re.compile(r"(?:\w+_)?(?:pf|pflops?|petaflops?)(?:_s)?_days?")
_BASES = {"log10": 10.0, "log2": 2.0, "ln": 2.718281828459045}


@lru_cache(4096)
def stem(name: str) -> str:
    """Return a name without its unit, its logarithm, or the prefix that Optuna, Ray Tune or scikit-learn gives it."""
    plain = _plain(name)
    if not re.fullmatch(_SIZE, plain) or _SEARCHED_PARAMETER.match(plain):
        plain = re.sub(r"^(?:params?|config|user_attrs)_", "", plain)
    logarithm = _LOGARITHM.fullmatch(plain)
    return _without_unit(logarithm[2] if logarithm else plain)[0]


def _plain(name: str) -> str:
    return plain_name(unicodedata.normalize("NFKC", re.sub("10(?=[⁰¹²³⁴⁵⁶⁷⁸⁹])", "10^", name[:LONGEST_NAME])))


def _without_unit(plain: str) -> tuple[str, float]:
    if _PETAFLOP_DAYS.fullmatch(plain):
        return "flops", 8.64e19
    found = _UNIT_BEFORE.fullmatch(plain) or _UNIT_AFTER.fullmatch(plain)
    if not found:
        return plain, 1.0
    return found["stem"], 10.0 ** (_UNITS[found["word"]] if found["word"] else int(found["power"]))


def unit_of(name: str) -> float:
    """Return what the numbers under a name such as `Tokens (B)` are to be multiplied by."""
    return _without_unit(_plain(name))[1]


def base_of(name: str) -> float | None:
    """Return the base, if the name says that the column holds logarithms."""
    found = _LOGARITHM.fullmatch(plain_name(name))
    return _BASES[found[1].replace("_", "")] if found else None


def quantity(name: str) -> str:
    """Return what a mean or a spread is of: `mae` for both `mae_mean` and `std_mae`."""
    return re.sub(rf"(?:^|_)(?:{_MEAN}|{_SEM}|{_SD})(?=_|$)", "", stem(name)).strip("_")


def without_split(name: str) -> str:
    """Return what is measured, whatever it is measured on: `error` for `val_error`."""
    return re.sub(rf"(?:^|_)(?:test|{_VALIDATION})(?=_|$)", "", stem(name)).strip("_")


def _named(pattern: str) -> Rule:
    return named(pattern, stem)


# The amount of data, from the best evidence to the weakest.
TOKENS = _named("tokens")
AMOUNT = _named(
    rf"(?:(?:n|num|total|seen|consumed|input|{_TRAIN})_)*{_COUNTED}(?:_(?:counts?|seen|trained))?"
    rf"|(?:{_TRAIN}(?:_set)?|data(?:_?set)?|sample)_sizes?(?:_abs)?|(?:size|n|num)_?{_TRAIN}"
)
SHORT_AMOUNT = _named("t")
AMBIGUOUS_AMOUNT = _named("n|d|x|size")
STEP = _named(r"(?:(?:trainer_)?global_)?steps?|iter|(?:training_)?iterations?")
EPOCH = _named("epochs?")

SIZE = _named(_SIZE)
COMPUTE = _named(r"(?:(?:total|train|training)_)?(?:flops?|compute)(?:_\w+)?")
SEED = _named(r"(?:(?:outer|inner|random)_)?seed|random_state|repeat|replicate|fold")
RUN = _named("run")
RUN_ID = _named("(?:run|trial|experiment|job)_?(?:id|uuid|name|number)")
METRIC_NAME = _named("key|tag|metric|metric_name|name|variable")  # of a log with a row for each metric
CLOCK = _named("wall_?time|timestamp")
CURVATURE = _named("curvature|c")
KIND_OF_RUN = _named(
    r"(?:model|method|arch|architecture|learner|algorithm|optimi[sz]er|dataset|task|family|domain)(?:_name|_type)?"
)
HYPERPARAMETER = _named(r"lr|learning_rate|batch_size|weight_decay|dropout|width|depth|(?:n_|num_)?layers|d_model")
RATIO = _named(r"\w+_per_\w+|(?:\w+_)?(?:ratio|multiplier)")
STATE = _named("state|status")
INCIDENTAL = _named(  # says nothing of how a run was set up
    r"(?:\w+_)?(?:time|timestamp|date|datetime|created|duration|runtime|seconds?|id|uuid|index|number|notes?|comments?"
    r"|host|hostname|ip|pid|path|logdir|url|done|state|status|grad_norm)(?:_\w+)?"
)

ERROR = _named(rf"(?:\w+_)?(?:{_ERROR})(?:_\w+)?")
RMSE = _named("rmse|test_rmse")
SCORE = _named(rf"(?:\w+_)?(?:{_SCORE})(?:_\w+)?")
VAGUE_VALUE = _named(rf"y|value|{_MEAN}")
SD = _named(rf"(?:\w+_)?{_SD}(?:_\w+)?")
SEM = _named(rf"(?:\w+_)?{_SEM}(?:_\w+)?")
STATISTIC = _named(
    rf"(?:\w+_)?(?:{_SD}|{_SEM}|min|max|var|ci\d*|low|high|lower|upper|baseline)(?:_\w+)?"
    r"|(?:\w+_)?(?:error_?bars?|margin_of_error|(?:acc|accuracy|f1|auc|score|loss|rmse|mse|mae)_err(?:or)?)"
)
RUN_COUNT = _named(r"(?:n_|num_)?(?:seeds|runs|repeats|trials|folds)|(?:\w+_)?count|n")
NUMBERED_RUN = named(
    rf"((test_|val_)?({_ERROR}|y)_)?(seed|run|rep|repeat|trial|fold|s|r)?_?\d+(_(test_|val_)?({_ERROR}|y))?"
)
SUMMARY = _named(_SUMMARY)
_SUMMARY_ROW = named(_SUMMARY)  # for a cell, which has no unit or prefix

TEST = _named(r"(?:\w+_)?test(?:_\w+)?")
VALIDATION = _named(rf"(?:\w+_)?(?:{_VALIDATION})(?:_\w+)?")
TRAINING = _named(rf"(?:\w+_)?{_TRAIN}(?:_\w+)?")

_USUAL = (AMOUNT, SHORT_AMOUNT, AMBIGUOUS_AMOUNT, STEP, SEED, CURVATURE, VAGUE_VALUE, RUN, _named(_ERROR))


def is_a_summary(cell: object) -> bool:
    """Tell whether a cell marks its row as a total or a mean."""
    return isinstance(cell, str) and not cell[:1].isdigit() and _SUMMARY_ROW(cell[:20])


def is_usual(cell: str) -> bool:
    """Tell a header's cell from a title, or from data."""
    is_an_error_of_a_split = ERROR(cell) and says(cell, TEST, VALIDATION, TRAINING) and " " not in cell.strip()
    return says(cell, *_USUAL) or is_an_error_of_a_split
