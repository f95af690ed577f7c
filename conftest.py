import gc
import os
from functools import wraps
from unittest import mock

import huggingface_hub
import pytest
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

from windml.datasets import data_home

# The tests run in two processes. This gives torch and numpy one thread in each.
os.environ["MKL_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"


def _skipping_if_unreachable(download):
    @wraps(download)
    def download_or_skip(repo_id, *args, **kwargs):
        try:
            return download(repo_id, *args, **kwargs)
        except Exception as error:
            is_offline = isinstance(error, LocalEntryNotFoundError)
            if isinstance(error, EntryNotFoundError) and not is_offline:
                raise  # timm asks for several names of a file in turn.
            pytest.skip(f"the weights {repo_id} cannot be downloaded ({type(error).__name__})")

    return download_or_skip


if not os.environ.get("CI"):  # In CI, missing weights fail a test.
    huggingface_hub.hf_hub_download = _skipping_if_unreachable(huggingface_hub.hf_hub_download)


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


def pytest_collection_finish():
    gc.freeze()  # The libraries' objects stay, and searching them for cycles is slow.


def _no_graph(module):
    return b"", []


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Let new networks predict in torch, as tracing each to ONNX takes longer than its test.

    Tests marked ``traced``, among them the contract of every model, take the users' way.
    """
    if item.get_closest_marker("traced"):
        return (yield)
    with mock.patch("windml.core.tracing.trace", _no_graph):
        return (yield)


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
