"""Each Triton kernel against the float64 definition: on a card if there is one, and else in Triton's interpreter."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from hyt_core.geometry.tangent import tangent_add_each
from hyt_core.models.hyt.cohort import self_check
from hyt_core.models.hyt.cohort.operations import IN_TORCH, in_triton
from hyt_core.models.hyt.cohort.tables import Table
from hyt_core.settings import TrainSettings
from hyt_core.tasks.prepare import build_task
from tests.building import build_model
from tests.support import ROOT
from tests.training.test_engines import cell_and_corpus

pytest.importorskip("triton")

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def normal(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def with_gradients(function, inputs, d_out):
    inputs = [x.detach().requires_grad_() for x in inputs]
    out = function(*inputs)
    return [x.cpu().double() for x in (out.detach(), *torch.autograd.grad(out, inputs, d_out.to(out)))]


def both_additions(u, v, curvatures):
    log_c, d_out = torch.tensor(curvatures).log(), normal(*u.shape, seed=9)
    ours = with_gradients(in_triton().add, [x.to(DEVICE) for x in (u, v, log_c)], d_out)
    exact = with_gradients(
        lambda u, v, c: tangent_add_each(u, v.expand_as(u), c.exp()[:, None, None]),
        [u.double(), v.double(), log_c.double()],
        d_out,
    )
    return ours, exact


def assert_rows_close(ours, exact, tolerance, scale=0):
    assert ((ours - exact).norm(dim=-1) <= tolerance * (exact.norm(dim=-1) + scale)).all()


@pytest.mark.parametrize("dim", [2, 6, 128, 300])
def test_the_addition_at_every_scale_and_curvature(dim):
    curvatures = [0, 1e-8, 1e-4, 1, 10, 100]
    u, v = (
        normal(6, 40, dim, seed=seed) / dim**0.5 * 10 ** normal(6, 40, 1, seed=seed + 2).clamp(-5, 0.5)
        for seed in (0, 1)
    )
    u[:, 0] = v[:, 1] = u[:, 2] = v[:, 2] = 0
    ours, exact = both_additions(u, v, curvatures)
    radii = 2 * torch.tensor(curvatures).sqrt()[:, None] * (u.norm(dim=-1) + v.norm(dim=-1))  # exponents, up to 130
    assert_rows_close(ours[0], exact[0], 2e-5, 1e-9)
    for found, wanted in zip(ours[1:3], exact[1:3], strict=True):
        assert_rows_close(found, wanted, 2e-5 + 5e-6 * radii, 0.1)
    assert ours[3].tolist() == pytest.approx(exact[3].tolist(), rel=1e-3, abs=1e-4)


@pytest.mark.parametrize(
    ("length", "angle"), [(2, 1e-1), (2, 1e-3), (5, 1e-2), (5, 1e-3), (40, 1e-2), (700, 1e-1), (700, 2)]
)
def test_the_addition_of_long_opposed_vectors(length, angle):
    """float32 knows the angle to about 1e-7, which limits any method."""
    u = torch.nn.functional.normalize(normal(1, 32, 8), dim=-1) * length
    v = -(u + angle * length * normal(1, 32, 8, seed=1) / 8**0.5) * (1 + 0.1 * normal(1, 32, 1, seed=2).abs())
    ours, exact = both_additions(u, v, [1.0])
    for found, wanted in zip(ours[:3], exact[:3], strict=True):
        assert_rows_close(found, wanted, 2e-6 / angle + 2e-6 * length, 1)


def test_exact_opposites_give_zero_and_a_nan_stays_in_its_row():
    u = normal(1, 4, 8) * torch.tensor([1e-3, 1, 30, 1e3])[:, None]
    (out, *gradients), _ = both_additions(u, -u, [1.0])
    assert ((out == 0).all(), all(gradient.isfinite().all() for gradient in gradients)) == (True, True)
    u[0, 1, 3] = torch.nan
    assert both_additions(u, u, [1.0])[0][0].isnan().any(-1).tolist() == [[False, True, False, False]]


def test_a_shift_is_shared_by_a_member_s_rows():
    for found, wanted in zip(*both_additions(normal(3, 33, 5), normal(3, 1, 5, seed=1), [0.1, 0.5, 1]), strict=True):
        torch.testing.assert_close(found, wanted, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("heads", "size"), [(2, 1), (3, 5), (1, 40)])
@pytest.mark.parametrize("causal", [False, True])
def test_attention_stays_within_each_sequence(heads, size, causal):
    lengths = torch.tensor([[1, 40, 3, 25, 1], [67, 1, 1, 0, 1]])
    stop, size_of = (
        torch.stack([values[m].repeat_interleave(lengths[m]) for m in (0, 1)])
        for values in (lengths.cumsum(1), lengths)
    )
    first, qkv, d_out = (
        stop - size_of,
        normal(2, 70, 3 * heads * size) * 3 / size**0.25,
        normal(2, 70, heads * size, seed=1),
    )

    def by_definition(qkv):
        q, k, v = qkv.unflatten(-1, (3, heads, size)).permute(2, 0, 3, 1, 4)
        visible = (first[:, :, None] == first[:, None, :]) & torch.ones(70, 70, dtype=torch.bool).tril(
            0 if causal else 70
        )
        return ((q @ k.mT).masked_fill(~visible[:, None], -torch.inf).softmax(-1) @ v).transpose(1, 2).flatten(2)

    bounds = first.to(DEVICE), stop.to(DEVICE)
    ours = with_gradients(lambda qkv: in_triton().attend(qkv, *bounds, heads, causal), [qkv.to(DEVICE)], d_out)
    torch.testing.assert_close(ours, with_gradients(by_definition, [qkv.double()], d_out), rtol=1e-4, atol=2e-4)


@pytest.mark.parametrize("dim", [3, 200])
def test_runs_of_rows_are_summed(dim):
    x, order = normal(2, 30, dim), torch.stack([torch.arange(30).flip(0), torch.arange(30) * 7 % 30])
    starts, lengths = torch.tensor([[0, 19, 20, 30], [3, 3, 4, 13]]), torch.tensor([[19, 1, 10, 0], [0, 1, 9, 17]])
    exact = [
        [x[m, order[m, a : a + n]].double().sum(0) for a, n in zip(starts[m], lengths[m], strict=True)] for m in (0, 1)
    ]
    found = in_triton().sum_runs(*(tensor.to(DEVICE) for tensor in (x, order, starts, lengths)))
    torch.testing.assert_close(
        found.cpu().double(), torch.stack([torch.stack(own) for own in exact]), rtol=1e-5, atol=1e-5
    )


@pytest.mark.parametrize("dim", [5, 130])
def test_rows_that_catch_up_follow_torch_s_optimisers(dim):
    trains = [TrainSettings(lr=0.01, weight_decay=0.1), TrainSettings(lr=0.03, weight_decay=0.5, optimizer="adamw")]
    exact = [normal(4, dim, seed=member).double().requires_grad_() for member in (0, 1)]
    optimizers = [
        torch.optim.Adam(exact[:1], 0.01, weight_decay=0.1),
        torch.optim.AdamW(exact[1:], 0.03, weight_decay=0.5),
    ]
    table = Table.of(torch.stack(exact).detach().float(), trains, [7, 7], torch.tensor(0, device=DEVICE))
    for step, used in enumerate([0, 1, 1, 1, 2, 0, 1]):  # row 3 is never read
        gradient = normal(2, 2, dim, seed=step)
        in_triton().advance(table, torch.tensor([[-1, used]] * 2, device=DEVICE), gradient.to(DEVICE))
        table.step.add_(1)
        for member, optimizer in enumerate(optimizers):
            exact[member].grad = torch.zeros_like(exact[member]).index_copy(
                0, torch.tensor([used]), gradient[member, 1:].double()
            )
            optimizer.step()
    assert table.done.tolist() == [[6, 7, 5, 0]] * 2
    for member in (0, 1):
        in_triton().advance(table.part(slice(member, member + 1)), table.every_row()[:1], None)
    torch.testing.assert_close(table.weights.cpu().double(), torch.stack(exact).detach(), rtol=0, atol=2e-6)


def small_cell(kind, shape):
    cell, corpus = cell_and_corpus(kind, shape=shape, tokens=200)
    if corpus is not None and kind != "distance":  # short rows and few ids, since the interpreter is slow
        corpus = replace(
            corpus, ids=corpus.ids[:480] % 9, marks=corpus.marks[:480], offsets=torch.arange(121).numpy() * 4
        )
    return cell, build_task(cell.settings, corpus, cell.tokens, cell.seed)


@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        ("masked", "modern"),
        ("next_token", "truncated"),
        ("distance", "learned"),
        ("distance", "table with terms"),
        ("holder", "wide"),
    ],
)
def test_a_cohort_on_the_kernels_passes_its_self_check(kind, shape):
    assert self_check.check_kernels(*small_cell(kind, shape), DEVICE, build_model) is None


@pytest.mark.parametrize(
    ("broken", "words"),
    [
        ({"sum_runs": lambda *given: 1.1 * IN_TORCH.sum_runs(*given)}, "the gradient of body.embedding.weight differs"),
        ({"add": lambda u, v, log_c: u + v}, "differs from plain torch's"),
        ({"attend": None}, "TypeError"),
    ],
)
def test_a_wrong_or_broken_kernel_gives_way_to_plain_torch_with_a_note(broken, words, monkeypatch):
    check = self_check.check_kernels
    monkeypatch.setattr(self_check, "in_triton", lambda: replace(IN_TORCH, **broken))
    monkeypatch.setattr(self_check, "check_kernels", lambda cell, task, _, build: check(cell, task, "cpu", build))
    monkeypatch.setattr(self_check, "_checked", {})
    operations, note = self_check.choose_operations(*small_cell("denoise", "wide"), "cuda", build_model)
    assert (operations is IN_TORCH, words in note, "ran in plain torch" in note) == (True, True, True)


def test_every_kernel_compiles_for_sm_80_and_sm_90_and_a_step_keeps_its_budget():
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command = [sys.executable, "-m", "benchmarks.kernels", "--json"]
    found = json.loads(subprocess.check_output(command, env=environment, cwd=ROOT))
    assert (found["paper"]["launches"] < 100, found["paper"]["megabytes_a_member"] < 60) == (True, True)
    assert len({kernel["kernel"] for kernel in found["paper"]["kernels"]}) == 9
    for model in found.values():
        assert (model["float64"], {kernel["spilled_bytes"] for kernel in model["kernels"]}) == (0, {0})
