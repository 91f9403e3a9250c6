"""`transformer` and `lorentz`: what they compute, that nothing leaks, and what they are said to cost."""

import math

import numpy as np
import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from hyt_core import InputError
from hyt_core.models.registry import model_kind, run_trial
from hyt_core.store import Store
from hyt_core.sweep.planning.grid import trials_of
from tests.filling import first_task, plan_of, run_here

SMALL = {"dim": 16, "heads": 2}
DATA = {"source": "synthetic", "vocabulary": 16, "test_fraction": 0.02, "max_length": 16}
MODELS = [("transformer", 0), ("lorentz", 0), ("lorentz", 1)]


def spec_of(kind, c=0, task="next_token", **model):
    return {"data": DATA, "task": {"kind": task}, "model": {"kind": kind} | SMALL | model, "curvatures": [c]}


def built(*given, **model):
    task, cell, _ = first_task(spec_of(*given, **model) | {"token_counts": [2000]})
    return model_kind(cell.settings).build_model(cell, task).eval(), task


def some_ids():
    ids = torch.randint(16, (3, 12), generator=torch.Generator().manual_seed(0))
    return ids, torch.ones_like(ids, dtype=torch.bool)


def test_the_standard_transformer_is_llama():
    transformers = pytest.importorskip("transformers")
    model, _ = built("transformer", hidden=24)
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
    llama = transformers.LlamaModel(transformers.LlamaConfig(vocab_size=16, rms_norm_eps=1e-6, **sizes))
    weights = {"embed_tokens": model.body.embedding.weight, "norm": model.final_norm.weight}
    for number, block in enumerate(model.body.blocks):
        q, k, v = block.qkv.weight.chunk(3)
        q, k = (one.view(2, 4, 2, 16).transpose(1, 2).flatten(0, 2) for one in (q, k))  # it pairs the two halves
        gate, up = block.gate_and_up.weight.chunk(2)
        attention = {"q": q, "k": k, "v": v, "o": block.attention_out.weight}
        own = {f"self_attn.{name}_proj": weight for name, weight in attention.items()}
        own |= {"mlp.gate_proj": gate, "mlp.up_proj": up, "mlp.down_proj": block.down.weight}
        own |= {"input_layernorm": block.attention_norm.weight, "post_attention_layernorm": block.hidden_norm.weight}
        weights |= {f"layers.{number}.{name}": weight for name, weight in own.items()}
    llama.load_state_dict({f"{name}.weight": weight for name, weight in weights.items()})
    ids, mask = some_ids()
    torch.testing.assert_close(model.features(ids, mask), llama(ids).last_hidden_state.flatten(0, 1))


@pytest.mark.parametrize(("kind", "c"), MODELS)
def test_no_output_depends_on_a_later_token_or_on_padding(kind, c):
    ids, mask = some_ids()
    changed = torch.cat([ids[:, :7], (ids[:, 7:] + 1) % 16], dim=1)
    causal, both_ways = (built(kind, c, task)[0].body for task in ("next_token", "masked"))
    assert torch.equal(causal(ids, mask)[:, :7], causal(changed, mask)[:, :7])
    assert not torch.allclose(both_ways(ids, mask)[:, :7], both_ways(changed, mask)[:, :7])
    mask[:, 7:] = False
    torch.testing.assert_close(both_ways(changed, mask)[:, :7], both_ways(ids[:, :7], mask[:, :7]))


@pytest.mark.parametrize(("kind", "c"), MODELS)
def test_no_model_beats_the_entropy_of_independent_tokens(kind, c):
    task, cell, corpus = first_task(spec_of(kind, c) | {"token_counts": ["30k"], "train": {"epochs": 1}})
    tested = np.bincount(task.targets.values(task.targets_at(task.test))[:, 0])
    entropy = -(tested * np.log(tested / tested.sum())).sum() / tested.sum()
    assert entropy - 1e-3 < run_trial(cell, corpus).scores["test_loss"] < entropy + 0.02


def test_all_share_their_initial_weights_and_curvature_fades_into_the_flat_twin():
    standard = built("transformer")[0].state_dict()
    outputs = {}
    for c in (0, 1e-6, 1):
        model, _ = built("lorentz", c, learn_curvature=True)
        assert all(torch.equal(model.state_dict()[name], weight) for name, weight in standard.items())
        outputs[c] = model.features(*some_ids())
    assert (outputs[1e-6] - outputs[0]).abs().max() < 1e-4 < 0.1 < (outputs[1] - outputs[0]).abs().max()


def test_a_learned_curvature_has_the_gradient_of_a_difference_quotient():
    model = built("lorentz", 0.5, learn_curvature=True)[0].double()
    model(*some_ids()).square().mean().backward()
    losses = []
    for step in (-1e-5, 1e-5):
        model.body.curvature = 0.5 * math.exp(step)
        losses.append(model(*some_ids()).square().mean().item())
    assert model.body.log_curvature_ratio.grad.item() == pytest.approx((losses[1] - losses[0]) / 2e-5, rel=1e-5)


def test_defaults_follow_the_width_and_the_task_unless_they_are_named():
    spec = {"data": DATA, "model": {"kind": "transformer"}, "vary": {"model.dim": [48, 256]}, "token_counts": [999]}
    definition = plan_of(Store(), spec | {"seeds": 1}).definition
    found = [trial.cell.settings for trial in trials_of(definition)]
    assert [(one.model.head_dim, one.model.hidden, one.train.lr) for one in found] == [
        (12, 128, 0.005),
        (64, 680, 0.0013),
    ]
    assert {(one.task.kind, one.train.epochs) for one in found} == {("next_token", 4)}
    assert plan_of(Store(), definition.spec).definition.id == definition.id
    named = first_task(spec_of("transformer", hidden=4) | {"train": {"steps": 3}})[1].settings
    assert named.model.hidden == 4
    with pytest.raises(InputError, match=r"model\.head_dim: must be even"):
        first_task(spec_of("lorentz", head_dim=3))


def test_no_default_undoes_a_spec_in_silence():
    with pytest.raises(InputError, match=r"tune: the default of model\.head_dim and model\.hidden follows a tuned"):
        first_task(spec_of("transformer") | {"tune": {"model.dim": [16, 32]}})
    spec = {"data": {"source": "synthetic:tree"}, "model": {"kind": "embedding"}, "token_counts": [999]}
    (notice,) = plan_of(Store(), spec | {"train": {"epochs": 2}}).definition.notices
    assert "default train.min_steps of 2,500" in notice


@pytest.mark.parametrize("kind", ["transformer", "hyt"])
def test_training_flops_are_those_that_torch_counts(kind):
    model, _ = built(kind)
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model(*some_ids()).sum().backward()
    assert model.training_flops(np.full(3, 12), targets=36, negatives=0) == counter.get_total_flops()


def test_a_comparison_gives_each_arm_s_cost_and_warns_of_unequal_ones(tmp_path):
    def sweep(**changes):
        arms = {"ngrams": {"model": {"kind": "ngrams"}}, "standard": {"model": {"kind": "transformer"}}}
        arms["other"] = {"model": {"kind": "lorentz"}, "curvatures": [1]} | changes
        spec = {"data": DATA, "model": SMALL, "train": {"epochs": 1}, "token_counts": [300, 600], "seeds": 1}
        return run_here(Store(tmp_path), spec | {"arms": arms})

    def warnings(found):
        return [one for one in found.status.warnings if "not of one size" in one]

    equal = sweep()
    standard = equal.trials.query("arm == 'standard' and tokens == 600").iloc[0]
    assert (warnings(equal), f"{standard.train_flops:.2e}" in equal.report()) == ([], True)
    (longer,) = warnings(sweep(train={"epochs": 3}))
    assert longer.endswith("them: other has 3× the training FLOPs of standard.")
    (wider,) = warnings(sweep(model={"kind": "lorentz", "dim": 32}))
    assert "× the parameters of standard" in wider
