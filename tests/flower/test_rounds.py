"""Flower's own ClientApp and `Strategy.start`, with the messages handed over in this process."""

import logging
import re
import struct
import time
from types import SimpleNamespace

import numpy as np
import pytest

import hecache as he
from tests.support import values
from tests.support.optional import require_flower
from tests.support.specification import sealed

require_flower()

from flwr.app import Array, ArrayRecord, Error, Message, MetricRecord, RecordDict  # noqa: E402
from flwr.clientapp import ClientApp  # noqa: E402
from flwr.serverapp.strategy import FedAvg  # noqa: E402
from flwr.supercore.task_identity import TaskIdentity  # noqa: E402

pytestmark = pytest.mark.once

EXAMPLES = {11: 120, 12: 45, 13: 3001}
BAD = 13


@pytest.fixture(autouse=True)
def identity(monkeypatch):
    """Flower's runtime would set these."""
    for name in ("_task_id", "_run_id", "_node_id"):
        monkeypatch.setattr(TaskIdentity, name, 1)


def initial():
    arrays = {"steps": np.array(0), "bias": np.zeros(3), "weights": np.zeros((70, 70), "f4")}
    return ArrayRecord({name: Array(each) for name, each in arrays.items()})


def client(*mods):
    app = ClientApp(mods=list(mods))

    @app.train()
    def train(message, context):
        chance, model = np.random.default_rng(context.node_id), ArrayRecord()
        for name, array in message.content["arrays"].items():
            old = array.numpy()
            new = old + 1000 if name == "steps" else old / 2 + chance.normal(size=old.shape) / 4
            model[name] = Array(np.asarray(new, old.dtype))
        metrics = MetricRecord({"num-examples": EXAMPLES[context.node_id], "loss": 0.5})
        return Message(RecordDict({"arrays": model, "metrics": metrics}), reply_to=message)

    @app.evaluate()
    def evaluate(message, context):
        bias = message.content["arrays"]["bias"].numpy()
        metrics = MetricRecord({"num-examples": 1, "bias": float(bias[0])})
        return Message(RecordDict({"metrics": metrics}), reply_to=message)

    return app


class Grid:
    def __init__(self, apps):
        self.apps, self.replies = apps, []

    def get_node_ids(self):
        return list(self.apps)

    def send_and_receive(self, messages, timeout):
        replies = []
        for message in messages:
            node = message.metadata.dst_node_id
            try:
                replies.append(self.apps[node](message, SimpleNamespace(node_id=node)))
            except ValueError as error:
                replies.append(Message(Error(0, str(error)), reply_to=message))
        self.replies += (replies := list(filter(None, replies)))
        return replies


def in_the_clear(nodes, rounds):
    return FedAvg().start(Grid(dict.fromkeys(nodes, client())), initial(), rounds)


def assert_close(arrays, key, expected):
    """Half a unit of the seventh place a round, halved by each later one, and float32's own."""
    found = he.flower.decrypt(arrays, key)
    for name, array in initial().items():
        assert found[name].numpy().dtype == array.dtype
        error = 1e-7 + (3e-7 if name == "weights" else 0)
        np.testing.assert_allclose(found[name].numpy(), expected[name].numpy(), 0, error)


def test_three_rounds_reach_the_clear_model(key, tmp_path):
    key.save(path := tmp_path / "clients.key")
    forms = [key, path, lambda context: str(path)]
    grid = Grid(
        {n: client(he.flower.EncryptionMod(k)) for n, k in zip(EXAMPLES, forms, strict=True)}
    )
    strategy = he.flower.EncryptedFedAvg(key.public)
    result, clear = strategy.start(grid, initial(), 3), in_the_clear(EXAMPLES, 3)
    assert_close(result.arrays, key, clear.arrays)
    assert strategy.left_out == {1: {}, 2: {}, 3: {}}
    assert result.train_metrics_clientapp[3]["loss"] == pytest.approx(0.5)
    biases = [each.evaluate_metrics_clientapp[3]["bias"] for each in (result, clear)]
    assert biases[0] == pytest.approx(biases[1], abs=1e-7)
    sent = [each for reply in grid.replies for each in reply.content.array_records.values()]
    assert {array.stype for arrays in [*sent, result.arrays] for array in arrays.values()} == {
        "hecache"
    }
    assert result.arrays.count_bytes() <= 1.1 * sent[0].count_bytes()


def test_the_pool_fills_while_the_client_trains(key, monkeypatch):
    from hecache.flower import _client

    made = []
    monkeypatch.setattr(_client, "Encryptor", lambda *a: made.append(he.Encryptor(*a)) or made[-1])

    def train_until_full(message, context, call_next):
        deadline = time.monotonic() + 60
        while made[-1].stats.available < 4 and time.monotonic() < deadline:
            time.sleep(0.01)
        return call_next(message, context)

    message = Message(RecordDict({"arrays": initial()}), 11, "train")
    client(he.flower.EncryptionMod(key), train_until_full)(message, SimpleNamespace(node_id=11))
    assert (made[0].stats.hits, made[0].stats.misses) == (4, 0)


def changing(change):
    """A mod that has the last word on the reply's content."""

    def mod(message, context, call_next):
        reply = call_next(message, context)
        change(reply.content)
        return reply

    return mod


def sending(make):
    def change(content):
        array = content["arrays"]["weights"]
        content["arrays"]["weights"] = Array(array.dtype, array.shape, "hecache", make(array.data))

    return changing(change)


def weighing(weight):
    return changing(lambda content: content["metrics"].update({"num-examples": weight}))


def with_bounds(data, value, noise):
    """The first ciphertext's bounds follow its count, its number of parts and its shift."""
    part = values.split(data)[0]
    body = bytearray(part[36:-16])
    at = body.index(struct.pack("<IHH", 4096, 1, 0)) + 8
    body[at : at + 16] = struct.pack("<dd", value, noise)
    return values.with_part(data, 0, sealed(part, body))


def with_other_ring(data):
    other = he.BGV(prime_bits=(51, 51)).keygen().encrypt(np.zeros((70, 70)), decimals=7, bound=200)
    own, part = values.split(data)[0], values.split(new := he.dumps(other))[0]
    return values.with_part(new, 0, sealed(own, part[36:-16]))


def again(change):
    return sending(lambda data: he.dumps(change(he.loads(data))))


FAULTS = {
    "did not reply": lambda message, context, call_next: None,
    "failed with": lambda message, context, call_next: int("x"),
    r"shape is \(4900,\)": again(np.ravel),
    "under key": again(lambda _: he.keygen().encrypt(np.zeros((70, 70)), decimals=7)),
    "parameters": sending(with_other_ring),
    "checksum": sending(lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:]),
    "truncated": sending(lambda data: data[:-1]),
    "not one tensor": again(lambda tensor: [tensor]),
    "not read here": again(lambda tensor: tensor.sum()),
    "freshly encrypted": again(lambda tensor: tensor * 2**40),
    "freshly": again(lambda tensor: tensor.T),
    "without NaN": again(lambda tensor: tensor + 10**9),
    "other decimals": again(lambda tensor: tensor / 10),
    "bounds are larger": sending(lambda data: with_bounds(data, 2.0**33, 1)),
    "larger than those": sending(lambda data: with_bounds(data, 2.0**31, 2.0**30)),
    "no room": weighing(2**31 - 1),
    "not -1": weighing(-1),
    "not nan": weighing(float("nan")),
    "not 2.5": weighing(2.5),
    r"not \[1\]": weighing([1]),
    "'bias' is in only one": changing(lambda content: content["arrays"].pop("bias")),
    "one MetricRecord": changing(lambda content: content.pop("metrics")),
    "not encrypted": changing(lambda content: content.update(arrays=initial())),
}


@pytest.fixture(scope="module")
def without_the_bad_one():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("_task_id", "_run_id", "_node_id"):
            patch.setattr(TaskIdentity, name, 1)
        return in_the_clear(EXAMPLES.keys() - {BAD}, 1).arrays


def one_round(key, *bad_mods, **options):
    apps = dict.fromkeys(EXAMPLES, client(he.flower.EncryptionMod(key, pool=0)))
    strategy = he.flower.EncryptedFedAvg(key.public, fraction_evaluate=0, **options)
    return strategy, strategy.start(Grid(apps | {BAD: client(*bad_mods)}), initial(), 1)


@pytest.mark.parametrize("reason", FAULTS)
def test_a_bad_client_is_named_and_left_out(key, reason, without_the_bad_one, caplog):
    with caplog.at_level(logging.WARNING, "flwr"):
        strategy, result = one_round(key, FAULTS[reason], he.flower.EncryptionMod(key))
    assert strategy.left_out[1].keys() == {BAD}
    assert re.search(reason, strategy.left_out[1][BAD])
    assert f"leaves out node {BAD}" in caplog.text
    assert_close(result.arrays, key, without_the_bad_one)


@pytest.mark.parametrize(("value", "reason"), [(np.nan, "NaN"), (200.5, "past bound=200")])
def test_a_client_that_diverges_sends_no_model(key, value, reason):
    diverging = changing(lambda content: content["arrays"].update(bias=Array(np.full(3, value))))
    strategy, _ = one_round(key, he.flower.EncryptionMod(key), diverging)
    assert reason in (told := strategy.left_out[1][BAD]) and "[" not in told


def test_too_few_replies_leave_the_model_and_odd_metrics_do_not(key):
    mod = he.flower.EncryptionMod(key)
    assert not one_round(key, FAULTS["did not reply"], min_replies=3)[1].arrays
    _, result = one_round(key, changing(lambda c: c["metrics"].update(loss=[1.0])), mod)
    assert result.arrays and not result.train_metrics_clientapp


def test_each_side_needs_its_own_key(key):
    with pytest.raises(TypeError, match=r"key\.public"):
        he.flower.EncryptedFedAvg(key)
    with pytest.raises(TypeError, match="secret key"):
        he.flower.EncryptionMod(key.public)
    with pytest.raises(TypeError, match="bound"):
        he.flower.EncryptionMod(key, bound=None)
