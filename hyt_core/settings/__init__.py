"""Every setting of a trial, declared once, with the standard library alone."""

from hyt_core.settings.errors import InputError
from hyt_core.settings.trial import Cell, Columns, DataSettings, ModelSettings, Settings, TaskSettings, TrainSettings

__all__ = [
    "Cell",
    "Columns",
    "DataSettings",
    "InputError",
    "ModelSettings",
    "Settings",
    "TaskSettings",
    "TrainSettings",
]
