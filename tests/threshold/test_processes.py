"""Each party in a process of its own, which holds no other party's secret."""

import contextlib
import subprocess

import pandas as pd
import pytest

import hecache as he
from tests.support.processes import python_command
from tests.support.shared_keys import NAMES

PARTY = """
    import sys
    import pandas as pd
    import hecache as he

    def exchange(message):
        print(message.hex(), flush=True)
        return [bytes.fromhex(each) for each in input().split()]

    name, *values = sys.argv[1:]
    me = he.threshold.Group(["north", "south", "west"], threshold=2).join(name)
    share = me.finish(exchange(me.offer(exchange(me.hello()))))
    (answer,) = exchange(he.dumps(pd.Series(map(int, values)).he.encrypt(share.public)))
    print(share.decrypt_part(he.loads(answer), among=input().split()).hex(), flush=True)
"""


@pytest.mark.once
def test_three_processes_pool_their_rows():
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        parties = {
            name: stack.enter_context(
                subprocess.Popen(python_command(PARTY, name, 10**i, -3 * i), **options)
            )
            for i, name in enumerate(NAMES)
        }

        def send(line, names=NAMES):
            for name in names:
                print(line, file=parties[name].stdin, flush=True)

        def gather(names=NAMES):
            return [bytes.fromhex(parties[name].stdout.readline()) for name in names]

        for _ in range(2):
            send(" ".join(each.hex() for each in gather()))
        first, second, third = map(he.loads, gather())
        answer = first + second + third
        send(he.dumps(answer).hex())
        # An earlier attempt, which north did not answer.
        send("north south", ["south"])
        send("north west", ["north", "west"])
        north, south, west = gather()
    assert [party.returncode for party in parties.values()] == [0, 0, 0]
    assert he.threshold.combine(answer, [north, west]).equals(pd.Series([111, -9]))
    with pytest.raises(ValueError, match="no part from 'north'"):
        he.threshold.combine(answer, [south])
