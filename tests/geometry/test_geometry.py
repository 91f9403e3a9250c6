import itertools
import json
import math

import pytest
import torch
from mpmath import mp

from hyt_core import geometry
from hyt_core.geometry import distance, expmap0, logmap0, mobius_add, tangent_add
from tests import paper
from tests.support import SHARED, needs_shared

DTYPES = [torch.float32, torch.float64]
CURVATURES = [0, 1e-8, 1e-4, 0.1, 1, 10, 100]


def tensor(*values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype)


def error_against(got, exact):
    return float(mp.norm(paper.vector(got.reshape(-1)) - exact) / mp.norm(exact))


@needs_shared
@pytest.mark.parametrize(("dtype", "floor"), [(torch.float32, 1e-5), (torch.float64, 1e-5 * 2**-29)])
def test_every_reference_case(dtype, floor):
    for case in json.loads((SHARED / "cases/poincare.json").read_text())["cases"]:
        inputs = [torch.tensor(x, dtype=dtype) if isinstance(x, list) else x for x in case["inputs"].values()]
        got = getattr(geometry, case["op"])(*inputs, case["c"])
        error = (got.double() - torch.tensor(case["output"], dtype=torch.float64)).norm()
        cond = min(case["cond"], max(case["cond_componentwise"], 1e4))
        assert got.dtype == dtype
        assert error <= max(floor, 50 * torch.finfo(dtype).eps * cond) * case["scale"], case["id"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("c", CURVATURES)
def test_ball_operations_agree_with_mpmath(c, dtype):
    generator = torch.Generator().manual_seed(0)
    for radius in (1e-12, 0.01, 0.031, 0.5, 0.95):
        x, y = (torch.randn(5, generator=generator, dtype=dtype) for _ in range(2))
        x, y = (z / z.norm() * radius / math.sqrt(c or 1) for z in (x, y))
        calls = dict.fromkeys(("mobius_add", "expmap", "logmap", "distance"), (x, y))
        calls |= {"expmap0": (x,), "logmap0": (x,), "mobius_scalar_mul": (-1.75, x)}
        for name, inputs in calls.items():
            with mp.workdps(60):
                exact = getattr(paper, name)(*(paper.vector(z) if torch.is_tensor(z) else z for z in inputs), c)
                assert error_against(getattr(geometry, name)(*inputs, c), exact) < 60 * torch.finfo(dtype).eps, name


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("c", CURVATURES[1:])
def test_tangent_add_and_its_gradient_agree_with_mpmath(c, dtype):
    generator = torch.Generator().manual_seed(1)
    for norms in itertools.product((1e-9, 0.0158, 0.3, 0.51, 4, 40, 400), repeat=2):
        u, v, du, dv = (torch.randn(4, generator=generator, dtype=dtype) for _ in range(4))
        u, v = (z / z.norm() * norm / math.sqrt(c) for z, norm in zip((u, v), norms, strict=True))
        got, slope = torch.autograd.functional.jvp(lambda u, v: tangent_add(u, v, c), (u, v), (du, dv))
        with mp.workdps(80 + int(2 * sum(norms))):
            (u, v, du, dv), h = map(paper.vector, (u, v, du, dv)), mp.mpf(10) ** -30
            exact = paper.tangent_add(u, v, c)
            exact_slope = (paper.tangent_add(u + h * du, v + h * dv, c) - exact) / h
            assert error_against(got, exact) < 100 * torch.finfo(dtype).eps, norms
            assert error_against(slope, exact_slope) < (1e-4 if dtype == torch.float32 else 1e-9), norms


@pytest.mark.parametrize(
    ("u", "v", "expected"),
    [(4, 0, 4), (8, 0, 8), (1000, 1, 1001), (60, -30, 30), (200, -199, 1), (5000, -5000, 0), (-30, 60, 30)],
)
def test_collinear_vectors_add_like_numbers(u, v, expected):
    assert tangent_add(tensor(u, 0), tensor(v, 0), 1).tolist() == pytest.approx([expected, 0], rel=1e-6)


@pytest.mark.parametrize("zero", [0, 1e-6])
def test_gradients_at_zero_vectors_are_the_limits(zero):
    jacobian, one, origin = torch.autograd.functional.jacobian, tensor(1, 0), tensor(zero, 0)
    for function, diagonal in [
        (lambda v: tangent_add(one, v, 1), (1, 0.551441)),
        (lambda u: tangent_add(u, one, 1), (1, 2.074629)),
        (lambda u: tangent_add(u, origin, 1), (1, 1)),
        (lambda v: logmap0(expmap0(v, 1), 1), (1, 1)),
    ]:
        torch.testing.assert_close(jacobian(function, origin), tensor(*diagonal).diag(), atol=1e-4, rtol=0)


CALLS = {  # the arguments before c, from three points
    **dict.fromkeys(("mobius_add", "expmap", "logmap", "distance", "tangent_add"), lambda x, y, w: (x, y)),
    **dict.fromkeys(("expmap0", "logmap0", "mobius_centroid"), lambda x, y, w: (x,)),
    "mobius_scalar_mul": lambda x, y, w: (-1.75, x),
    "gromov_product": lambda x, y, w: (x, y, w),
}


def test_every_function_that_gives_a_tensor_has_its_gradient_in_c_checked():
    assert set(geometry.__all__) - set(CALLS) == {"delta_hyperbolicity"}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("c", [1e-3, 0.7, 30])
def test_gradcheck_in_c_and_the_points_together(name, c):
    points = torch.randn(3, 4, 3, generator=torch.Generator().manual_seed(5), dtype=torch.float64)
    radii = tensor(0.01, 0.3, 0.6, 0.9, dtype=torch.float64)[:, None] * (9 if name == "tangent_add" else 1)
    points = points / points.norm(dim=-1, keepdim=True) * radii / math.sqrt(max(c, 0.1))

    def function(points, c):
        return getattr(geometry, name)(*CALLS[name](*points), c)

    assert torch.autograd.gradcheck(
        function, (points.requires_grad_(), tensor(c, dtype=torch.float64).requires_grad_())
    )


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("c", [0.0, 0.5])
def test_a_float32_c_gives_the_float_s_value_and_the_slope_from_the_right(name, c):
    points = torch.randn(3, 4, 3, generator=torch.Generator().manual_seed(6)) / 5
    function, learned = getattr(geometry, name), torch.tensor(c, requires_grad=True)
    value = function(*CALLS[name](*points), learned)
    torch.testing.assert_close(value, function(*CALLS[name](*points), c))
    before, after = (function(*CALLS[name](*points.double()), c + step).sum() for step in (0, 1e-7))
    assert torch.autograd.grad(value.sum(), learned)[0].item() == pytest.approx(
        (after - before).item() / 1e-7, rel=1e-3, abs=1e-6
    )


def test_a_zero_row_leaves_a_batch_finite_at_high_curvature():
    u = torch.randn(6, 128, generator=torch.Generator().manual_seed(2)) * 3
    u[2] = 0
    u.requires_grad_()
    through_ball = logmap0(mobius_add(expmap0(u, 100), expmap0(u.flip(0), 100), 100), 100)
    (tangent_add(u, u.flip(0), 100).sum() + through_ball.sum()).backward()
    assert u.grad.isfinite().all()


def test_zero_curvature_is_exact():
    x, y = torch.randn(2, 7, 3, generator=torch.Generator().manual_seed(3)) * 50
    assert torch.equal(tangent_add(x, y, 0), x + y)
    assert torch.equal(mobius_add(x, y, 0), x + y)
    assert torch.equal(expmap0(x, 0), x)
    assert torch.equal(logmap0(x, 0), x)


def test_values_near_the_rim_and_at_tiny_curvature():
    assert distance(tensor(0, 0), tensor(0.5, 0), 1) == pytest.approx(math.log(3))
    assert distance(tensor(0, 0), tensor(1 - 2**-10, 0), 1) == pytest.approx(7.62413, abs=1e-5)
    assert distance(tensor(0, 0), tensor(1 - 2**-20, 0), 1) == pytest.approx(14.55609, abs=1e-5)
    assert expmap0(tensor(5e5, 0, dtype=torch.float64), 1e-12)[0] == pytest.approx(462117.15726, abs=1e-5)


def test_distance_to_itself_is_zero_with_a_finite_gradient():
    x = tensor(0.3, 0.4).requires_grad_()
    (length := distance(x, x, 1)).backward()
    assert length == 0
    assert x.grad.isfinite().all()


def test_errors_explain_the_convention():
    with pytest.raises(ValueError, match="outside the ball"):
        logmap0(tensor(0.5, 0), 10)
    with pytest.raises(ValueError, match="single number"):
        expmap0(tensor(1, 0), tensor(1, 2))
    with pytest.raises(ValueError, match="curvature −c"):
        tangent_add(tensor(1, 0), tensor(1, 0), -1)


def test_centroid_nests_to_the_right_and_survives_the_rim():
    points = tensor([0.5, 0.1], [-0.2, 0.6], [0.3, -0.4], dtype=torch.float64)
    a, b, c = map(paper.vector, points)
    exact = paper.mobius_scalar_mul(mp.mpf(1) / 3, paper.mobius_add(a, paper.mobius_add(b, c, 1), 1), 1)
    assert error_against(geometry.mobius_centroid(points, 1), exact) < 1e-13
    torch.testing.assert_close(geometry.mobius_centroid(tensor([0.9, 0]).expand(50, 2), 1), tensor(0.9, 0))


def test_delta_matches_the_definition_and_the_planes_bound():
    points = expmap0(torch.randn(7, 2, generator=torch.Generator().manual_seed(4), dtype=torch.float64) * 2, 1)
    x, y, z, w = points[torch.cartesian_prod(*[torch.arange(7)] * 4).T]
    product = geometry.gromov_product
    expected = (torch.minimum(product(x, y, w, 1), product(y, z, w, 1)) - product(x, z, w, 1)).max()
    assert geometry.delta_hyperbolicity(points, 1) == pytest.approx(expected.item())
    assert 0 < expected <= math.log(2)
