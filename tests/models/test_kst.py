import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
import torch

from hyt_core import InputError
from hyt_core.models.kst import construct
from hyt_core.models.kst.functions import FUNCTIONS, measure
from hyt_core.models.kst.regressor import CellRegressor

VARIANTS = ["1.1", "1.2", "1.3", "1.4", "2.1", "2.2", "2.3", "2.4"]
MEAN = FUNCTIONS["mean"].f


def random_function(random, d, n, beta):
    """Sums of cones around random points, whose Hölder constant is the sum of their slopes."""
    centres, slopes = random.uniform(size=(3, d, n, d, n)), random.uniform(-1, 1, (3, d, n))
    shift = random.normal(0, 5, (d, n)) * 0.02 + random.normal(0, 5)
    return lambda x: shift + (slopes * np.abs(x - centres).max((-1, -2)) ** beta).sum(0), np.abs(slopes).sum(0).max()


def points(random, d, n, digits):
    corners = random.randint(0, 2**digits + 1, (8, d, n)) / 2**digits
    return [*random.uniform(size=(8, d, n)), *corners, np.ones((d, n)), np.zeros((d, n))], np.nextafter(corners[:3], 0)


def trifling(x, net):
    delta, scaled = net.trifling_measure / net.sizes.cell_bits, [x * 2**j % 1 for j in range(net.sizes.digits)]
    return any(((0.5 - delta < part) & (part < 0.5)).any() for part in scaled)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(
    ("d", "n", "digits", "base"), [(1, 1, 2, 2), (1, 1, 4, 3), (1, 2, 2, 3), (2, 2, 1, 2), (1, 3, 2, 2), (3, 1, 1, 2)]
)
def test_every_point_stays_within_the_bound(variant, d, n, digits, base):
    random = np.random.RandomState([d, n, digits])
    for beta in (1, 0.4):
        f, constant = random_function(random, d, n, beta)
        net = construct(f, d, n, beta, constant, 0.3, variant, base, digits=digits)
        ordinary, just_below = points(random, d, n, digits)
        for x in (*ordinary, *just_below):
            bound = net.pointwise_bound + (constant if trifling(x, net) else 0)  # there, within the labels' range
            assert np.abs(net(x) - f(x)).max() <= bound + 1e-12


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(("name", "eps"), [("mean", 0.25), ("sine", 0.9), ("gap", 1.6)])
def test_the_measured_error_and_the_bound_are_within_eps(variant, name, eps):
    named = FUNCTIONS[name]
    net = construct(named.f, 1, 2, named.beta, named.holder_constant, eps, variant)
    assert 0 < measure(net, named.f, 20).error <= net.error_bound + 1e-12 <= eps + 1e-12


@pytest.mark.parametrize("variant", VARIANTS)
def test_all_arithmetics_and_the_torch_module_agree(variant):
    options = {"d": 1, "n": 2, "variant": variant, "digits": 1, "label_bits": 2} | ({"n": 1} if "4" in variant else {})
    nets = [construct(MEAN, **options, precision=precision) for precision in ("auto", "exact", 200)]
    assert [net.precision for net in nets] == ["float64", "exact", 200]
    x = np.array(points(np.random.RandomState(0), 1, options["n"], 1)[0])
    x = x[[not trifling(point, nets[0]) for point in x]]
    for net in nets:
        np.testing.assert_allclose([net(point) for point in x], nets[0].to_torch()(torch.tensor(x)), atol=1e-9)


@pytest.mark.parametrize(
    ("variant", "n", "digits"),
    [
        ("1.1", 2, 5),
        ("1.2", 1, 5),
        ("1.3", 1, 3),
        ("2.1", 1, 4),
        ("2.2", 1, 4),
        ("2.3", 1, 3),
        ("1.4", 1, 2),
        ("2.4", 1, 2),
    ],
)
def test_float64_is_right_up_to_its_limit_and_refused_beyond(variant, n, digits):
    f, constant = random_function(np.random.RandomState(1), 1, n, 1)
    options = {"n": n, "holder_constant": constant, "variant": variant, "label_bits": 4}
    fast, exact = (construct(f, **options, digits=digits, precision=p) for p in ("float64", "exact"))
    for x in (np.random.RandomState(2).randint(0, 2**digits, (40, 1, n)) + 0.25) / 2**digits:
        np.testing.assert_allclose(fast(x), exact(x), atol=1e-6)
    with pytest.raises(InputError, match=r"precision: 53 bits .* needs at least \d+ bits"):
        construct(f, **options, digits=digits + 1, precision="float64")
    with pytest.raises(InputError, match="float64 has 53"):
        construct(f, **options, digits=digits + 1).to_torch()


def test_the_worked_example():
    def built(variant, base):
        return construct(MEAN, variant=variant, base=base, digits=1, label_bits=2, eps=0.05)

    def stored(net, layer):
        return [weight for _, form in net.decoder[layer].units for weight in form.weights.values()]

    x = [[0.7, 0.2]]
    for base in (2, 3):
        for variant in ("1.1", "1.2", "2.1", "2.2"):
            np.testing.assert_allclose(built(variant, base)(x), [[-0.3125, -0.5625]], atol=1e-15)
    assert built("1.1", 3).error_bound == 0.375
    assert stored(built("1.2", 2), 2)[:2] == [Fraction(119, 256), Fraction(53, 256)]
    assert stored(built("2.2", 2), 1) == [2 * Fraction(5397, 32768), 2 * Fraction(1297, 32768)]  # times π
    assert stored(built("1.3", 2), 2)[0] == Fraction(7991, 65536)
    assert built("1.3", 2)(x).tolist() == [[-0.2745361328125, -0.53125]]


@pytest.mark.parametrize(
    ("x", "digits", "shares"), [([[0.7, 0.2]], 1, [6, 0]), ([[0.3, 1], [0.8, 0.55]], 2, [1530, 654])]
)
def test_the_first_block_gives_the_cantor_code(x, digits, shares):
    y = np.array(x)
    for layer in construct(MEAN, d=len(x), base=3, digits=digits).encoder:
        weight, bias = layer.dense(2)
        rules = {"relu": lambda z: np.maximum(z, 0), "floor": np.floor, "identity": lambda z: z}
        y = np.array([rules[name](z) for (name, _), z in zip(layer.units, weight @ y + bias, strict=True)])
    assert y.tolist() == [shares, [0, 0]]


@pytest.mark.parametrize(
    ("variant", "activations", "depth", "width"),
    [
        ("1.1", {"floor"}, 4 + 1 + 4, 12 * 5),
        ("1.2", {"floor", "exp2"}, 4 + 1 + 3, 8),
        ("1.3", {"floor", "exp2"}, 4 + 1 + 3, 5),
        ("1.4", {"floor", "reciprocal"}, 4 + 1 + 3, 5),
        ("2.1", {"sin", "exp2"}, 7 + 3, 8),
        ("2.2", {"cos", "exp2"}, 7 + 3, 8),
        ("2.3", {"triangle", "exp2"}, 7 + 2, 5),
        ("2.4", {"triangle", "reciprocal"}, 7 + 2, 5),
    ],
)
def test_each_variant_has_its_activations_and_size(variant, activations, depth, width):
    net = construct(MEAN, variant=variant, digits=3, label_bits=4)
    assert {name for layer in net.encoder[:-1] + net.decoder[:-1] for name, _ in layer.units} == activations | {"relu"}
    assert (net.depth, net.width) == (depth, width)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_constant_is_exact(variant):
    net = construct(lambda x: np.full_like(x, -2.5), holder_constant=0, variant=variant)
    assert (net([[0.49999, 1.0]]).tolist(), net.error_bound) == ([[-2.5, -2.5]], 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"d": 8, "n": 8, "eps": 1e-3}, r"2\^640 cells"),
        ({"variant": "1.4", "eps": 0.01}, r"weights of [\d,]+ bits"),
        ({"variant": "1.2", "precision": "float32"}, "24 bits"),
        ({"variant": "3.1"}, "variant"),
        ({"eps": 0}, "eps"),
        ({"eps": math.nan}, "eps"),
        ({"d": 1.5}, "whole number"),
        ({"precision": "high"}, "precision"),
    ],
)
def test_what_cannot_be_built_is_refused_before_f_is_called(options, message):
    with pytest.raises(InputError, match=message):
        construct(pytest.fail, **options)


def test_a_bad_function_or_input_is_refused():
    for f, message in ((np.sum, "shape"), (lambda x: x * np.nan, "finite"), (lambda x: 3 * x, "at least 3")):
        with pytest.raises(InputError, match=message):
            construct(f)
    for x in ([[0.5, 1.01]], [[0.5, np.nan]], [0.5, 0.5]):
        with pytest.raises(InputError, match="x: "):
            construct(MEAN)(x)


@pytest.mark.parametrize(("d", "n", "samples"), [(1, 2, 300), (2, 2, 20), (1, 1, 600)])
def test_the_regressors_fast_path_equals_its_network(d, n, samples):
    random = np.random.RandomState(0)
    x = random.uniform(size=(samples, d * n)).astype(np.float32)
    model = CellRegressor(x, (x @ np.arange(1, d * n + 1) + random.normal(0, 0.3, samples)).astype(np.float32), 1.0)
    net, test = model.network(d, n), np.array([*x[:12], *np.round(x[:8] * 4) / 4, np.ones(d * n)], np.float32)
    for point, fast in zip(test, model.predict(test), strict=True):
        np.testing.assert_allclose(net(point.reshape(n, d).T), fast, atol=1e-12)


def test_a_network_that_has_run_can_be_pickled_without_its_cache():
    net, x = construct(lambda x: x, d=1, n=2, eps=0.25), np.array([[0.7, 0.2]])
    fresh, expected = len(pickle.dumps(net)), net(x)
    assert len(pickle.dumps(net)) == fresh
    assert np.array_equal(pickle.loads(pickle.dumps(net))(x), expected)
