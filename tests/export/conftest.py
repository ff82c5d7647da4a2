import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

from clearwood import export
from clearwood.export.engines import run_onnx, run_sql


@pytest.fixture(scope="session")
def postgresql(require):
    """The connection string of a private server, which listens only on a socket in its folder."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))  # Debian's is off PATH.
    initdb = installed[-1] if installed else shutil.which("initdb")
    require(initdb, "PostgreSQL (apt-get install postgresql)")
    # The server refuses to run as root, and its socket needs a shorter path than pytest's.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "--pgdata", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--auth=trust", "--username=test", "--encoding=UTF8", "--no-locale", "-N")
        options = f"-k {folder} -p 5432 -c listen_addresses='' -c fsync=off"
        run("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "-o", options)
        try:
            yield f"host={folder} port=5432 user=test dbname=postgres"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


class Engine:
    def __init__(self, request):
        self.name = request.param
        self.database = request.getfixturevalue("postgresql") if self.name == "postgresql" else None

    def export(self, model, probabilities=False):
        if self.name == "onnx":
            return export.to_onnx(model)
        return export.to_sql(model, dialect=self.name, probabilities=probabilities)

    def answers(self, model, frame, probabilities=True):
        """A list for each column that the export adds."""
        if self.name == "onnx":
            return run_onnx(self.export(model), frame)
        return run_sql(self.export(model, probabilities), frame, self.name, self.database)

    def predict(self, model, frame):
        """A list for each output."""
        return self.answers(model, frame, probabilities=False)[: model.n_outputs_]

    def check(self, model, frame, probabilities=False):
        expected = model.predict(frame).reshape(len(frame), -1).T
        found = self.answers(model, frame, probabilities)
        predictions, others = found[: len(expected)], found[len(expected) :]
        if model.task != "classification":
            np.testing.assert_allclose(predictions, expected, rtol=1e-9, atol=1e-9)
            return
        assert predictions == expected.tolist()
        if probabilities:
            shares = model.predict_proba(frame)
            shares = np.hstack(shares) if model.n_outputs_ > 1 else shares
            np.testing.assert_allclose(others, shares.T, rtol=0, atol=1e-9)


@pytest.fixture(params=["duckdb", "sqlite", "postgresql", "onnx"])
def engine(request):
    return Engine(request)


@pytest.fixture(params=["duckdb", "sqlite", "postgresql"])
def database(request):
    return Engine(request)
