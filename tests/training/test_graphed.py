"""What a CUDA graph asks of the graphed engine's step, checked without a card."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from hyt_core.geometry import lorentz
from hyt_core.models.registry import model_kind
from hyt_core.tasks.prepare import build_task
from hyt_core.training import graphed
from hyt_core.training.cuda_graphs import GraphedStep
from hyt_core.training.loop import TrainingLoop
from hyt_core.training.monitor import Monitor
from tests.building import build_engine, build_model
from tests.training.test_engines import cell_and_corpus, weights

pytestmark = pytest.mark.usefixtures("small_test_sets")

CASES = [
    ("next_token", "transformer"),
    ("masked", "lorentz"),
    ("next_token", "learned lorentz"),
    ("classify", "lorentz"),
    ("regress", "transformer"),
    ("links", "table with terms"),
]


class Tape(TorchDispatchMode):
    """Stands in for a graph: it replays the recorded operations on the same memory, and runs none of the Python."""

    def __init__(self):
        super().__init__()
        self.operations = []
        self.replays = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operation.tags)
        assert not waits, f"{operation} waits for the card"
        result = operation(*args, **kwargs or {})
        self.operations.append((operation, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        made = {}

        def current(value):
            return made.get(id(value), value)

        for operation, args, kwargs, recorded in self.operations:
            args, kwargs = tree_map(current, (args, kwargs))
            pairs = zip(tree_leaves(recorded), tree_leaves(operation(*args, **kwargs)), strict=True)
            made.update({id(old): new for old, new in pairs if isinstance(old, torch.Tensor)})


def engines_for(kind, shape, names, **train):
    cell, corpus = cell_and_corpus(kind, 1, shape, **train)
    task = build_task(cell.settings, corpus, cell.tokens, cell.seed)
    return cell, task, [build_engine(name, build_model(cell, task), task, cell.settings) for name in names]


@pytest.mark.parametrize(("kind", "shape"), CASES)
def test_replayed_steps_are_the_reference_s(kind, shape, monkeypatch):
    tapes = []

    def capture(_, step, inputs):
        with Tape() as tape:
            step(inputs)
        tapes.append(tape)
        return tape

    monkeypatch.setattr(graphed, "GraphedStep", lambda enabled: GraphedStep(enabled=True))
    monkeypatch.setattr(GraphedStep, "_capture", capture)
    _, task, (ours, reference) = engines_for(kind, shape, ["graphed", "reference"], clip=0.5, steps=24, warmup=0.5)
    batches = np.random.RandomState(0).choice(task.train, (24, 8))
    assert ours.train(batches) == pytest.approx(reference.train(batches), rel=1e-4)
    assert ours.note is None
    assert sum(tape.replays for tape in tapes) >= 12
    torch.testing.assert_close(weights(ours), weights(reference), atol=1e-4, rtol=0)


@pytest.mark.skipif(torch.cuda.is_available(), reason="capture fails for real only where there is no CUDA")
def test_a_failed_capture_is_in_the_trial_s_note(monkeypatch):
    monkeypatch.setattr(graphed, "GraphedStep", lambda enabled: GraphedStep(enabled=True))
    cell, task, engines = engines_for("next_token", "transformer", ["graphed", "reference"], epochs=1)
    ours, reference = (TrainingLoop(cell, task).run(engine, engine.model(), Monitor()) for engine in engines)
    assert "CUDA graph capture failed" in ours.note
    assert ours.scores == pytest.approx(reference.scores, rel=1e-4)


@pytest.mark.parametrize(("kind", "shape"), CASES)
def test_a_gpu_gets_graphed_steps_unless_the_reference_is_asked_for(kind, shape):
    chosen = [cell_and_corpus(kind, 1, shape, engine=engine)[0].settings for engine in ("auto", "reference")]
    assert [model_kind(settings).engine(settings, "cuda") for settings in chosen] == ["graphed", "reference"]


def test_the_zeros_that_align_a_lorentz_head_on_a_gpu_change_nothing(monkeypatch):
    q, k, v = torch.randn(3, 2, 2, 5, 6, generator=torch.Generator().manual_seed(0))
    plain = lorentz.attention(q, k, v, 1.0, keys=None, causal=True)
    monkeypatch.setitem(lorentz._HEAD_ALIGNMENT, "cpu", 4)
    torch.testing.assert_close(lorentz.attention(q, k, v, 1.0, keys=None, causal=True), plain)
