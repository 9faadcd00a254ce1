"""Federated averaging on handwritten digits, and what each cache makes a client's upload cost."""

from __future__ import annotations

import time as _time
import typing as _typing

import numpy as _np
import pandas as _pd

import hecache as _he
from hecache.reproduce._harness import extra as _extra
from hecache.reproduce._harness import measure as _measure
from hecache.reproduce._harness import mode as _mode
from hecache.reproduce._harness import result as _result

if _typing.TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from matplotlib.figure import Figure

    from hecache._numbers.integers import Array

__all__ = ["federated_averaging", "upload_costs"]

_CLASSES = 10
# A weight for each of 64 pixels, and a bias.
_SHAPE = (65, _CLASSES)
_LOCAL_STEPS, _LEARNING_RATE = 5, 0.5
_DECIMALS, _BOUND = 7, 8
_COSTS = ("online", "offline", "drained")


def _digits() -> tuple[list[tuple[Array, Array]], tuple[Array, Array]]:
    """The images and labels of ten clients, who each know only a few digits, and a test set."""
    with _extra.importing("sklearn"):
        from sklearn.datasets import load_digits

    pixels, labels = load_digits(return_X_y=True)
    images = _np.column_stack([pixels / 16, _np.ones(len(labels))])
    test, train = _np.split(_np.random.default_rng(0).permutation(len(labels)), [400])
    # McMahan and others (2017) deal each client two shards of the rows, sorted by label.
    shards = _np.array_split(train[_np.argsort(labels[train], kind="stable")], 20)
    clients = [_np.append(shards[k], shards[k + 10]) for k in range(10)]
    return [(images[rows], labels[rows]) for rows in clients], (images[test], labels[test])


def _trained(model: Array, images: Array, labels: Array) -> Array:
    """A few steps of gradient descent on the cross-entropy of a softmax regression."""
    for _ in range(_LOCAL_STEPS):
        odds = _np.exp(images @ model)
        errors = odds / odds.sum(1, keepdims=True) - _np.eye(_CLASSES)[labels]
        model = model - _LEARNING_RATE * images.T @ errors / len(labels)
    return model


def _draw_rounds(title: str, table: _pd.DataFrame) -> Figure:
    from hecache.reproduce._harness import plot as _plot

    page, (left, right) = _plot.figure(title, 2)
    rounds = table["round"]
    left.plot(rounds, table["clear"], color=_plot.GREY, linewidth=5, alpha=0.5, label="clear")
    left.plot(rounds, table["encrypted"], color=_plot.BLUE, label="encrypted")
    left.plot(rounds, table["best client alone"], color=_plot.ORANGE, label="best client alone")
    left.set(xlabel="round", ylabel="accuracy on the test images", ylim=(0, 1))
    right.plot(rounds, table["difference"], color=_plot.BLUE)
    right.set(xlabel="round", ylabel="largest difference in a weight", ylim=(0, None))
    left.grid(True)
    right.grid(True)
    return _plot.legend(page)


def federated_averaging(average: Callable[[list[Array], list[int]], Array]) -> _result.Result:
    """Train on ten clients with `average(models, counts)`, and with NumPy's average beside it."""
    clients, (images, labels) = _digits()
    counts = [len(own) for _, own in clients]

    def accuracy(model: Array) -> float:
        return float(((images @ model).argmax(1) == labels).mean())

    clear = encrypted = _np.zeros(_SHAPE)
    alone, rows = [clear] * len(clients), []
    for number in range(1, _mode.pick(quick=3, full=40) + 1):
        clear = _np.average([_trained(clear, *own) for own in clients], 0, counts)
        encrypted = average([_trained(encrypted, *own) for own in clients], counts)
        alone = [_trained(model, *own) for model, own in zip(alone, clients, strict=True)]
        difference = float(_np.abs(encrypted - clear).max())
        best = max(map(accuracy, alone))
        rows.append((number, accuracy(clear), accuracy(encrypted), best, difference))
    names = ["round", "clear", "encrypted", "best client alone", "difference"]
    table = _pd.DataFrame(rows, columns=names)
    title = "Federated averaging of a digit classifier, by ten clients"
    shown = table[(table["round"] % 10 == 0) | (table["round"] == 1)]
    return _result.Result(title, table, shown=shown, draw=lambda: _draw_rounds(title, table))


def _encryptors(key: _he.PublicKey, zeros: int) -> Iterator[tuple[str, _he.Encryptor]]:
    """None refills in the background, where its time would count as online."""
    for kind in (_he.caches.Rache, _he.caches.Smuche):
        for form, is_unsafe in (("as published", True), ("repaired", False)):
            with _measure.knowingly_insecure():
                cache = kind(zeros=zeros, refill=False, unsafe_as_published=is_unsafe)
            yield f"{kind.__name__}, {form}", _he.Encryptor(key, cache, threads=1)
    yield "Fresh, a weight a ciphertext", _he.Encryptor(key, threads=1)
    yield "Packed tensor", _he.Encryptor(key, threads=1)
    yield "ZeroPool, packed tensor", _he.Encryptor(key, _he.caches.ZeroPool(1, False), threads=1)


def _costs(
    method: str, encryptor: _he.Encryptor, key: _he.SecretKey, weights: Array
) -> list[float]:
    """CPU seconds for each of `_COSTS`, and the bytes of the upload."""

    def upload() -> tuple[float, int]:
        pieces = list(weights) if method.startswith("Fresh") else [weights]
        start = _time.process_time()
        sent = [encryptor.encrypt(each, decimals=_DECIMALS, bound=_BOUND) for each in pieces]
        seconds = _time.process_time() - start
        error = _np.abs(_np.hstack([key.decrypt(each) for each in sent]) - weights).max()
        _measure.require(error <= 0.51 * 10.0**-_DECIMALS, f"{method} gave wrong weights")
        return seconds, len(_he.dumps(sent))

    has_pool = method.startswith("ZeroPool") or method.endswith("repaired")
    # The first fill also makes the pivots, which serve every round.
    encryptor.fill()
    upload()
    runs = []
    for _ in range(_mode.pick(quick=1, full=5)):
        start = _time.process_time()
        encryptor.fill()
        offline, misses = _time.process_time() - start, encryptor.stats.misses
        online, size = upload()
        if has_pool:
            _measure.require(encryptor.stats.misses == misses, "a full pool ran out")
        pooled = (offline, upload()[0]) if has_pool else (_np.nan, _np.nan)
        runs.append((online, *pooled, size))
    return list(_np.median(runs, 0))


def _draw_costs(title: str, table: _pd.DataFrame) -> Figure:
    from hecache.reproduce._harness import plot as _plot

    page, axes = _plot.figure(title, 2, sharey=True)
    panels = {"online": "online CPU milliseconds", "megabytes": "megabytes to upload"}
    for panel, (name, label) in zip(axes, panels.items(), strict=True):
        _plot.bars(panel, table, "method", name, label=label, horizontal=True, numbers=True)
    return _plot.legend(page)


def upload_costs() -> _result.Result:
    """The CPU time and the bytes of one client's encrypted model, with each cache."""
    model = _trained(_np.zeros(_SHAPE), *_digits()[0][0]).ravel()
    sample = _measure.sample(model, _mode.pick(quick=5, full=50))
    # Smuche's multiplier needs more room for noise than the default parameters have.
    key = _he.BGV(ring_size=8192, prime_bits=(50, 50, 50)).keygen()
    rows = []
    for method, encryptor in _encryptors(key.public, len(sample)):
        weights = model if method.endswith("tensor") else sample
        with encryptor:
            costs = _np.array(_costs(method, encryptor, key, weights)) * len(model) / len(weights)
        origin = "measured" if weights is model else "scaled"
        rows.append((method, *costs[:-1] * 1e3, costs[-1] / 1e6, origin))
    table = _pd.DataFrame(rows, columns=["method", *_COSTS, "megabytes", "origin"])
    title = f"Encrypting one client's {len(model)} weights"
    note = (
        "Times are milliseconds of CPU time on one thread, under one BGV public key with a ring of "
        "8,192. Offline refills the single-use zeros, and drained encrypts with none left. Scaled "
        f"rows encrypt {len(sample)} of the weights."
    )
    return _result.Result(title, table, draw=lambda: _draw_costs(title, table), notes=[note])
