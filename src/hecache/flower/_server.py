"""The strategy that averages encrypted models, and leaves out the replies that would spoil that."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import Grid
from flwr.serverapp.strategy import FedAvg

from hecache import _core
from hecache._arrays import running
from hecache._arrays.tensor import EncryptedTensor
from hecache._base.arguments import check_count
from hecache._column.row_map import plain_run
from hecache._keys.keys import PublicKey
from hecache._numbers import integers
from hecache.errors import Error
from hecache.flower import _records

_LOG = logging.getLogger("flwr")


class EncryptedFedAvg(FedAvg):
    """Flower's `FedAvg`, for clients that have `EncryptionMod`. The averages stay encrypted.

    Args:
        key: The public key. The server never needs the secret one.
        decimals: As the clients' mods have it.
        bound: As the clients' mods have it.
        min_replies: With fewer good replies, a round leaves the model as it was. The average of
            one model would show that model to the other clients.
        options: Those of `FedAvg`.

    Attributes:
        left_out: For each round, the reason for each node that was left out of it.
    """

    def __init__(
        self,
        key: PublicKey,
        *,
        decimals: int = 7,
        bound: Any = 200,
        min_replies: int = 2,
        **options: Any,
    ) -> None:
        if not isinstance(key, PublicKey):
            raise TypeError(f"the server takes key.public, not {type(key).__name__}")
        super().__init__(**options)
        encoding = _records.Encoding(decimals, bound)
        # What an honest upload looks like, for integers and for floats.
        self._samples: dict[bool, EncryptedTensor] = {
            floats: key.encrypt(np.zeros(1, float if floats else int), **encoding.options(floats))
            for floats in (False, True)
        }
        self._min_replies = check_count("min_replies", min_replies)
        self._model: dict[str, Array] = {}
        self._asked: list[int] = []
        self.left_out: dict[int, dict[int, str]] = {}

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """As in `FedAvg`. The replies must have the names and shapes of these arrays."""
        messages = list(super().configure_train(server_round, arrays, config, grid))
        self._model = dict(arrays)
        self._asked = [message.metadata.dst_node_id for message in messages]
        return messages

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord | None, MetricRecord | None]:
        """The encrypted weighted average of the good replies, and their clear metrics."""
        by_node = {reply.metadata.src_node_id: reply for reply in replies}
        left_out = self.left_out[server_round] = {}
        weights, totals, counted = {}, None, []
        for node in self._asked:
            try:
                weights[node] = self._weight(by_node.get(node))
            except ValueError as problem:
                left_out[node] = str(problem)
        # The lightest go first, so a weight that fills the ciphertexts shuts out only itself.
        for node in sorted(weights, key=weights.__getitem__):
            try:
                totals = self._added(totals, by_node[node].content, weights[node])
                counted.append(node)
            except ValueError as problem:
                left_out[node] = str(problem)
        for node, reason in left_out.items():
            _LOG.warning("Round %d leaves out node %d: %s", server_round, node, reason)
        if totals is None or len(counted) < self._min_replies:
            if self._asked:
                text = "Round %d keeps the last model: %d good replies, and min_replies is %d"
                _LOG.warning(text, server_round, len(counted), self._min_replies)
            return None, None
        whole = sum(weights[node] for node in counted)
        averages = {
            name: _records.as_array(totals[name] / whole, array.dtype)
            for name, array in self._model.items()
        }
        return ArrayRecord(averages), self._metrics([by_node[node].content for node in counted])

    def _weight(self, reply: Message | None) -> int:
        if reply is None:
            raise ValueError("it did not reply")
        if reply.has_error():
            raise ValueError(f"it failed with {reply.error.reason!r:.300}")
        content = reply.content
        if len(content.array_records) != 1 or len(content.metric_records) != 1:
            raise ValueError("its reply must hold one ArrayRecord and one MetricRecord")
        [metrics] = content.metric_records.values()
        weight = metrics.get(self.weighted_by_key)
        if not isinstance(weight, int | float) or not 1 <= weight < 2**31 or weight % 1:
            raise ValueError(
                f"its metric {self.weighted_by_key!r} must be a whole number from 1 to 2^31 - 1, "
                f"not {weight!r:.40}"
            )
        return int(weight)

    def _added(
        self, totals: dict[str, EncryptedTensor] | None, content: RecordDict, weight: int
    ) -> dict[str, EncryptedTensor]:
        """New totals, so a reply whose last array is bad leaves no trace of its first."""
        [arrays] = content.array_records.values()
        if odd := arrays.keys() ^ self._model.keys():
            raise ValueError(f"array {min(odd)!r:.80} is in only one of its reply and the model")
        added = {}
        for name, expected in self._model.items():
            try:
                tensor = _records.tensor_in(arrays[name])
                _require_like(tensor, expected, self._samples[_records.is_float(expected)])
                tensor = tensor * weight if totals is None else totals[name] + tensor * weight
                if (column := running.total(tensor._column)) is None:
                    raise ValueError(f"the sum has no room for it with the weight {weight:,}")
            except (Error, ValueError) as problem:
                raise ValueError(f"array {name!r}: {problem}") from None
            added[name] = EncryptedTensor(column, tensor.shape)
        return added

    def _metrics(self, contents: list[RecordDict]) -> MetricRecord | None:
        forms = {
            frozenset((name, np.shape(value)) for name, value in metrics.items())
            for content in contents
            for metrics in content.metric_records.values()
        }
        if len(forms) > 1:
            _LOG.warning("The clients report different metrics, so those are not averaged")
            return None
        return self.train_metrics_aggr_fn(contents, self.weighted_by_key)


def _require_like(tensor: EncryptedTensor, expected: Array, sample: EncryptedTensor) -> None:
    """Raises ValueError unless all that is public about the tensor is as the mod makes it."""
    column, honest = tensor._column, sample._column
    if tensor.shape != tuple(expected.shape):
        raise ValueError(f"its shape is {tensor.shape}, and the model's is {tuple(expected.shape)}")
    if column.key_id != honest.key_id:
        raise ValueError(f"it is under key {column.key_id!s:.8}, not {honest.key_id:.8}")
    term, *others = column.terms()
    store, [like] = term.store, honest.stores()
    # This raises if the parameters differ, which equal ids do not rule out.
    _core.gather([(store, range(0)), (like, range(0))])
    starts = np.append(np.arange(0, tensor.size, like.scheme.slots), tensor.size)
    if (
        others
        or column.nulls is not None
        or not integers.equals(column.values.offset, 0)
        or (tensor.size and plain_run(term) != (range(tensor.size), 1))
        or not np.array_equal(store.block_starts(), starts)
    ):
        raise ValueError("it is not a freshly encrypted array without NaN")
    own, fresh = store.summarize(), like.summarize()
    if (
        not np.array_equal(column.values.denominator, honest.values.denominator)
        or own.ciphertexts != fresh.ciphertexts * (len(starts) - 1)
        or (tensor.size and own.widest_shift != fresh.widest_shift)
    ):
        raise ValueError("it has other decimals, another bound or another dtype than the server")
    if own.load > fresh.load or own.largest_bits > fresh.largest_bits or own.error > fresh.error:
        raise ValueError("its bounds are larger than those of a fresh ciphertext")
