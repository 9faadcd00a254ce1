"""A SuperLink, two SuperNodes and `flwr run`, as processes on loopback."""

import contextlib
import os
import pickle
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import hecache as he
from tests.support.optional import require_flower

require_flower()
pytestmark = pytest.mark.once

PROJECT = """
[project]
name = "averaging"
version = "1.0.0"
[tool.flwr.app]
publisher = "tests"
[tool.flwr.app.components]
serverapp = "apps:server"
clientapp = "apps:client"
[tool.flwr.app.config]
folder = "{folder}"
"""

# Each message costs a process, so there is one round. It starts from an encrypted model, as a
# second one would.
APPS = """
import pickle
from pathlib import Path

import numpy as np
from flwr.app import Array, ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import ServerApp

import hecache as he

client = ClientApp(mods=[he.flower.EncryptionMod(lambda context: context.node_config["key"])])
server = ServerApp()


@client.train()
def train(message, context):
    examples = context.node_config["examples"]
    arrays = ArrayRecord([np.sin(message.content["arrays"]["0"].numpy() * examples)])
    metrics = MetricRecord({"num-examples": examples})
    return Message(RecordDict({"arrays": arrays, "metrics": metrics}), reply_to=message)


@server.main()
def main(grid, context):
    folder = Path(context.run_config["folder"])
    strategy = he.flower.EncryptedFedAvg(he.load_key(folder / "public.key"), fraction_evaluate=0)
    model = Array("float64", (2, 2500), "hecache", (folder / "initial").read_bytes())
    result = strategy.start(grid, ArrayRecord({"0": model}), num_rounds=1)
    found = strategy.left_out, [array.data for array in result.arrays.values()]
    (folder / "draft").write_bytes(pickle.dumps(found))
    (folder / "draft").rename(folder / "result")
"""


def free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in servers]


def end(process):
    """With all that it started, some of which is in process groups of its own."""
    parent = psutil.Process(process.pid)
    for each in [*parent.children(recursive=True), parent]:
        with contextlib.suppress(psutil.NoSuchProcess):
            each.kill()


def test_a_real_run_reaches_the_clear_average(key, tmp_path):
    initial, examples = np.arange(5000).reshape(2, 2500) / 1000, [30, 71]
    key.save(tmp_path / "secret.key")
    key.public.save(tmp_path / "public.key")
    (tmp_path / "initial").write_bytes(he.dumps(key.encrypt(initial)))
    link, *ports = free_ports(3)
    app, home, log = tmp_path / "app", tmp_path / "home", tmp_path / "log"
    app.mkdir()
    home.mkdir()
    (app / "pyproject.toml").write_text(PROJECT.format(folder=tmp_path))
    (app / "apps.py").write_text(APPS)
    (home / "config.toml").write_text(
        f'[superlink]\ndefault = "own"\n[superlink.own]\naddress = "127.0.0.1:{link}"\n'
        "insecure = true\n"
    )
    environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    environment |= {
        "FLWR_HOME": str(home),
        "FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION": "1",
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    assert environment["FLWR_TELEMETRY_ENABLED"] == "0"

    def wait_for(condition):
        deadline = time.monotonic() + 240
        while not condition():
            assert time.monotonic() < deadline and "Traceback" not in log.read_text(), (
                log.read_text()
            )
            time.sleep(0.1)

    with log.open("w") as output, contextlib.ExitStack() as stack:
        options = {"env": environment, "stdout": output, "stderr": output}

        def start(program, port, *arguments):
            command = [
                program,
                "--insecure",
                "--host",
                "127.0.0.1",
                "--port",
                str(port),
                *arguments,
            ]
            stack.callback(end, stack.enter_context(subprocess.Popen(command, **options)))

        start("flower-superlink", link)
        wait_for(lambda: "Uvicorn running" in log.read_text())
        for port, count in zip(ports, examples, strict=True):
            settings = f'examples={count} key="{tmp_path}/secret.key"'
            start(
                "flower-supernode", port, f"--superlink=127.0.0.1:{link}", "--node-config", settings
            )
        subprocess.run(["flwr", "run", str(app), "own"], check=True, timeout=240, **options)
        wait_for((tmp_path / "result").exists)

    left_out, [average] = pickle.loads((tmp_path / "result").read_bytes())
    assert left_out == {1: {}}
    expected = np.average([np.sin(initial * count) for count in examples], 0, examples)
    np.testing.assert_allclose(key.decrypt(he.loads(average)), expected, 0, 0.5e-7 + 1e-15)
