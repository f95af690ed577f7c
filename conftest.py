import os

import pytest

from windml.datasets import data_home

# The tests run in two processes. This gives torch and numpy one thread in each.
os.environ["MKL_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"


def require_data(relative):
    """Return real data. Its absence skips a test, except in CI."""
    path = data_home() / relative
    if not path.exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{path} is absent; set WINDML_DATA")
    return path


@pytest.fixture(scope="session")
def data():
    return require_data


@pytest.fixture(autouse=True)
def _isolate_doctests(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
        if (
            ".icing." in request.node.name
        ):  # A rough texture shows the calls, in a tenth of the time.
            request.getfixturevalue("monkeypatch").setattr(
                "windml.icing.synthesis.textures.STEPS", 4
            )
        if "fetch_nexrad(" in request.node.dtest.docstring:
            require_data("nexrad/KLOT20220317_000842_V06")
