"""Tensors against NumPy on Fractions."""

import copy
import pickle
import random
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import hecache as he

as_fractions = np.frompyfunc(Fraction, 1, 1)


def exact(values):
    return np.asarray(as_fractions(np.asarray(values, object)), object)


def assert_same(key, encrypted, expected):
    found = exact(key.decrypt(encrypted, exact=True))
    assert found.shape == np.shape(expected)
    assert found.tolist() == exact(expected).tolist()


class Chain:
    """Each step is done to a tensor and to its Fractions."""

    def __init__(self, seed, key):
        self.random, self.numbers, self.key = random.Random(seed), np.random.default_rng(seed), key

    def integers(self, shape, low=-99):
        return np.asarray(self.numbers.integers(low, 100, shape))

    def fresh(self, shape):
        values = self.integers(shape) * self.random.choice([1, 1, 2**40])
        if self.random.random() < 0.5:
            return self.key.encrypt(np.asarray(values)), exact(values)
        return self.key.encrypt(np.asarray(values / 4)), exact(values / 4)

    def clear(self, shape, low=-99):
        values = self.integers(shape, low)
        values = self.random.choice([values, values / 8, exact(values) / 3])
        return values, exact(values)

    def step(self, shape):
        """A function of an array and an operand, and that operand in both forms."""
        pick, ndim = self.random.choice, len(shape)
        axis, keep = self.random.randrange(-ndim, ndim), pick([False, True])
        axes = tuple(self.random.sample(range(ndim), self.random.randint(0, ndim)))
        order = self.random.sample(range(ndim), ndim)
        fitting = tuple(pick([1, length]) for length in shape[self.random.randint(0, ndim) :])
        rows, mask = self.numbers.integers(shape[0], size=(2, 2)), self.integers(shape) > -50
        inner, nothing = shape[max(ndim - 2, 0)], (None, None)
        steps = [
            (lambda x, y: x + y, lambda: self.fresh(fitting)),
            (lambda x, y: y - x, lambda: self.fresh(shape)),
            (lambda x, y: x + y + 2 * x - y * 3, lambda: self.fresh(shape)),
            (lambda x, y: y + x, lambda: self.clear((2, *[1] * (ndim - len(fitting)), *fitting))),
            (lambda x, y: y - x, lambda: self.clear(fitting)),
            (lambda x, y: y * x, lambda: self.clear(fitting)),
            (lambda x, y: x / y, lambda: self.clear(fitting, 1)),
            (lambda x, y: x @ y, lambda: self.clear(pick([shape[-1:], (shape[-1], 2)]))),
            (lambda x, y: y @ x, lambda: self.clear(pick([(inner,), (2, inner)]))),
            (lambda x, y: np.dot(x, y), lambda: self.clear((2, shape[-1], 2))),
            (lambda x, y: np.tensordot(y, x, 1), lambda: self.clear(shape[:1])),
            (lambda x, y: np.average(x, axis, y), lambda: self.clear(shape[axis], 1)),
            (lambda x, y: np.average(x, weights=y), lambda: self.clear(shape, 1)),
            (lambda x, y: np.stack([x, y], axis), lambda: self.fresh(shape)),
            (lambda x, y: np.concatenate([y, x, x], axis), lambda: self.fresh(shape)),
            (lambda x, y: np.where(mask, x, y), lambda: self.fresh(fitting)),
        ]
        alone = [
            lambda x, _: -x,
            lambda x, _: x.sum(axis, keepdims=keep),
            lambda x, _: np.sum(x, axes),
            lambda x, _: np.mean(x, axis=axis, keepdims=keep),
            lambda x, _: x.T,
            lambda x, _: np.transpose(x, order),
            lambda x, _: x.reshape(-1, shape[0], order="F" if keep else "C"),
            lambda x, _: np.ravel(x),
            lambda x, _: np.roll(x, 1, axis),
            lambda x, _: np.broadcast_to(x, (2, *shape)),
            lambda x, _: x[-1],
            lambda x, _: x[1:],
            lambda x, _: x[::-2],
            lambda x, _: x[..., None, ::-1],
            lambda x, _: x[rows],
            lambda x, _: x[mask],
        ]
        function, operand = pick(steps + [(each, lambda: nothing) for each in alone])
        return function, operand()


@pytest.mark.filterwarnings("ignore:numpy.dot received arrays:DeprecationWarning")
@pytest.mark.parametrize("seed", range(4))
def test_random_chains(key, seed):
    chain = Chain(seed, key if seed % 2 else key.public)
    for _ in range(25):
        tensor, plain = chain.fresh(tuple(chain.numbers.integers(1, 5, chain.random.randint(1, 3))))
        for _ in range(5):
            function, (operand, plain_operand) = chain.step(plain.shape)
            tensor, plain = function(tensor, operand), function(plain, plain_operand)
            assert isinstance(tensor, he.EncryptedTensor if np.ndim(plain) else he.EncryptedNumber)
            if not np.ndim(plain) or not 0 < plain.size < 200:
                break
        assert_same(key, tensor, plain)
        assert_same(key, he.loads(he.dumps(tensor)), plain)


def test_every_exact_scheme(exact_key, encrypting_key):
    values = np.arange(6).reshape(2, 3)
    updates = [encrypting_key.encrypt(values + k) for k in range(5)]
    total = he.loads(he.dumps(sum(updates)))
    assert_same(exact_key, total, 5 * values + 10)
    assert_same(exact_key, total.mean(0) @ [1, 2, 3], 145)


def test_ckks_keeps_its_error_bound():
    key, values = he.CKKS().keygen(), np.random.default_rng(0).normal(size=(5, 3, 4))
    mean = he.loads(he.dumps(sum(key.public.encrypt(each, bound=8) for each in values) / 5))
    error = np.abs(exact(key.decrypt(mean)) - exact(values).mean(0)).max()
    assert error <= mean.info()["error_bound"] + 1e-15 < 1e-9


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint64", ">i4", "float16", "float32", "float64"]
)
@pytest.mark.parametrize("shape", [(), (0, 3), (5,), (2, 1, 3)])
def test_an_array_comes_back(key, dtype, shape):
    values = np.asfortranarray(np.arange(np.prod(shape)) % 4 * 1.5).reshape(shape).astype(dtype)
    tensor = he.Encryptor(key, threads=1).encrypt(values)
    assert (tensor.shape, tensor.ndim, tensor.size) == (values.shape, values.ndim, values.size)
    for each in (tensor, pickle.loads(pickle.dumps(tensor)), copy.deepcopy(tensor)):
        back = key.decrypt(each)
        assert isinstance(back, np.ndarray) and back.dtype == tensor.dtype == values.dtype.name
        assert back.tolist() == values.tolist()
    assert key.decrypt(tensor.sum()) == values.sum()


def test_objects_and_nan(key):
    values = np.array([[Decimal("0.10"), 2**70], [Decimal("-3"), 4]], object)
    assert key.decrypt(key.encrypt(values)).tolist() == values.tolist()
    floats = np.array([[1.5, np.nan], [2.0, 3.0]])
    tensor = key.encrypt(floats)
    np.testing.assert_array_equal(key.decrypt(tensor.sum(0)), floats.sum(0))
    np.testing.assert_array_equal(
        key.decrypt(sum([tensor.T] + [tensor] * 4)), floats.T + 4 * floats
    )
    assert np.isnan(tensor[0, 1]) and np.isnan(tensor.mean()) and np.isnan(tensor[:0].mean())
    assert [key.decrypt(each) for each in tensor[1] + tensor[0, 0]] == [3.5, 4.5]
    assert key.decrypt(tensor[0, 0] - tensor[1]).tolist() == [-0.5, -1.5]


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("decimals", [0, 2, 7, 12])
def test_narrow_floats_round_as_they_do_beside_a_nan(key, dtype, decimals):
    """A NaN takes the general path. Halves go to the even digit, and short decimals stay."""
    noise = np.random.default_rng(1).normal(size=300) * np.repeat([1e-3, 1, 100], 100)
    values = np.array([*noise, 0.5, 2.5, 0.125, 0.375, 2.0**-8, 100.1, -20.3], dtype)
    quick = key.decrypt(key.encrypt(values, decimals=decimals), exact=True)
    general = key.encrypt(np.append(values, dtype("nan")), decimals=decimals)
    assert quick.tolist() == key.decrypt(general[:-1], exact=True).tolist()
    for value, found in zip(values, quick, strict=True):
        assert found == round(Fraction(float(value)), decimals) or dtype(found) == value


REFUSED = [
    np.asarray,
    np.exp,
    np.sort,
    np.max,
    np.var,
    np.cumsum,
    np.linalg.norm,
    np.maximum.reduce,
    np.zeros_like,
    pd.Series,
    bool,
    float,
    abs,
    lambda t: np.array([t, t], dtype=object),
    lambda t: np.sum([t, t], axis=0),
    lambda t: np.sum(t, dtype=object),
    lambda t: np.add(t, 1, where=[True, False]),
    lambda t: np.add(np.zeros(2), t, out=np.zeros(2)),
    lambda t: np.average([1, 2], weights=t),
    lambda t: np.where(t, 1, 2),
    lambda t: np.take(t, t),
    lambda t: np.ones(2) < t,
    lambda t: t == t,
    lambda t: t * t,
    lambda t: t @ t,
    lambda t: 1 / t,
    lambda t: t + "1",
    lambda t: t + None,
    lambda t: t + np.array([1j, 2]),
    lambda t: t + np.ma.array([1, 2], mask=[0, 1]),
    lambda t: 1 in t,
    lambda t: t.__setitem__(0, 1),
]


@pytest.mark.parametrize("use", REFUSED)
def test_the_rest_is_refused(key, use):
    with pytest.raises(TypeError):
        use(key.encrypt(np.array([1, 2])))


def test_errors_say_where(key):
    tensor = key.encrypt(np.ones((2, 3)))
    cases = [
        (lambda: key.encrypt(np.eye(2)[::-1] * 9, bound=8), he.CapacityError, r"\[0, 1\].*bound=8"),
        (lambda: key.encrypt(np.array(["a"])), TypeError, "not numbers"),
        (lambda: key.encrypt(np.ones(2), variance=True), ValueError, "no variance"),
        (lambda: tensor * [1, np.inf, 1], ValueError, r"\[1\] of the clear operand is infinite"),
        (lambda: tensor / [1, 0, 1], ZeroDivisionError, "zero"),
        (lambda: tensor + np.ones(2), ValueError, "broadcast"),
        (lambda: tensor @ np.ones((1, 3)), ValueError, "matrix product"),
        (lambda: tensor.T.ravel("A"), ValueError, "'C' or 'F'"),
        (lambda: tensor - tensor.sum() * np.ones(3), TypeError, "keepdims=True"),
        (lambda: tensor.sum(2), ValueError, "axis=2"),
        (lambda: tensor[2], IndexError, "out of bounds"),
        (lambda: np.average(tensor, 0, [1, 2, 3]), ValueError, "one weight"),
        (lambda: np.broadcast_to(tensor, (2**40, 2, 3)), he.CapacityError, "in slices"),
        (lambda: tensor + he.keygen().encrypt(np.ones(3)), he.WrongKeyError, "cannot be mixed"),
        (lambda: he.keygen().decrypt(tensor), he.WrongKeyError, "the tensor"),
    ]
    for call, error, text in cases:
        with pytest.raises(error, match=text):
            call()
