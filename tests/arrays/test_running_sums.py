"""A sum over clients takes constant memory, and holds only the total."""

from fractions import Fraction

import numpy as np
import pytest

import hecache as he

UPDATES = np.random.default_rng(0).integers(-(2**30), 2**30, (30, 3, 1500))
WEIGHTS = {
    "none": [1] * 30,
    "counts": list(range(1000, 7000, 200)),
    "decimals": [k / 100 for k in range(1, 31)],
    "fractions": [Fraction(k, 465) for k in range(1, 31)],
}


@pytest.mark.parametrize("is_public", [True, False])
@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)
def test_only_the_total_is_kept(key, weights, is_public):
    total, memory = 0, []
    for update, weight in zip(UPDATES, weights, strict=True):
        upload = he.dumps((key.public if is_public else key).encrypt(update))
        total += weight * (tensor := he.loads(upload))
        memory.append(total._column.memory())
    assert max(memory) < 3.2 * tensor.info()["bytes"]
    download = he.dumps(total / 7)
    assert len(download) <= 1.1 * len(upload)
    back = he.loads(download)
    assert back.info()["carried_rows"] == total.info()["carried_rows"] == 0
    [term] = back._column.terms()
    assert term.store.summarize().ciphertexts == 2
    exact = np.array([Fraction(str(each)) for each in weights])
    assert (key.decrypt(back[:, ::97], exact=True) == UPDATES[..., ::97].T.dot(exact).T / 7).all()


def test_a_stack_is_added_up_too(key):
    tensors = [key.public.encrypt(each) for each in UPDATES[:6]]
    weights = WEIGHTS["counts"][:6]
    mean = np.average(np.stack(tensors), axis=0, weights=weights)
    assert len(download := he.dumps(mean)) <= 1.1 * len(he.dumps(tensors[0]))
    expected = np.tensordot(weights, UPDATES[:6], 1) / sum(weights)
    assert (key.decrypt(he.loads(download)) == expected).all()


def test_long_weights_keep_the_memory_and_say_what_they_carry(key):
    weights = np.random.default_rng(1).uniform(0.5, 1, 30)
    total = sum(w * key.public.encrypt(u[0]) for w, u in zip(weights, UPDATES, strict=True))
    assert total.info()["bytes"] < 15 * key.public.encrypt(UPDATES[0, 0]).info()["bytes"]
    np.testing.assert_allclose(key.decrypt(total), weights @ UPDATES[:, 0], atol=1e-4)
    assert total.info()["carried_rows"] > 0
    with pytest.raises(ValueError, match=r"too far apart|other values"):
        total.compact()


def test_more_clients_than_a_ciphertext_has_seeds(key):
    total = sum(key.encrypt(np.array([k, -k])) * k for k in range(300))
    squares = sum(k * k for k in range(300))
    assert key.decrypt(he.loads(he.dumps(total))).tolist() == [squares, -squares]


def test_sums_along_an_axis_can_be_packed(key):
    sums = key.public.encrypt(UPDATES[:10, 0]).sum(1).compact(key.evaluation_key())
    assert key.decrypt(sums).tolist() == UPDATES[:10, 0].sum(1).tolist()
    assert sums._column.stores()[0].summarize().ciphertexts == 1
