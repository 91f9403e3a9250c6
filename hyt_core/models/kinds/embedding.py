"""`embedding`: one vector for each node of a graph. It is HyT without blocks or positions, and has its engines."""

from types import MappingProxyType
from typing import TYPE_CHECKING

from hyt_core.models.kind import Derived
from hyt_core.models.kinds.hyt import Hyperbolic
from hyt_core.models.stepped import LOOP_SETTINGS
from hyt_core.settings import ModelSettings, Settings
from hyt_core.tasks.shape import Shape

if TYPE_CHECKING:
    from hyt_core.training.predictor import Predictor

_OF_A_TABLE = ("model.dim", "model.init_scale", "model.learn_curvature", "model.node_bias")


class Embedding(Hyperbolic):
    name = "embedding"
    description = "a table of node embeddings"
    tasks = ("distance", "links")
    usual_task = "distance"
    can_be_graphed = True
    settings = (*_OF_A_TABLE, *LOOP_SETTINGS)
    phrases = MappingProxyType({name: Hyperbolic.phrases[name] for name in _OF_A_TABLE})
    defaults = MappingProxyType(
        {
            "model.dim": 10,
            "model.init_scale": 0.002,
            "train.batch_size": 256,
            "train.lr": Derived("0.01; 0.1 on links", lambda one: 0.1 if one.task.kind == "links" else 0.01),
            "train.weight_decay": 0.0,
            "train.schedule": "linear",
            "train.min_steps": 2500,
        }
    )

    def predictor(self, settings: ModelSettings, curvature: float, shape: Shape, source: str | None) -> "Predictor":
        from hyt_core.models.hyt.definition import NodeTable
        from hyt_core.training.predictor import Predictor

        table = NodeTable(settings, curvature, shape.vocab_size)
        return Predictor(table, settings.dim, curvature, shape, node_bias=settings.node_bias)

    def blocks(self, model: ModelSettings) -> int:
        return 0

    def reference_exponent(self, settings: Settings) -> None:
        """The paper's rate is for its transformer."""
