import hashlib
import io
import threading
import zipfile
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest

from windml import clutter
from windml.clutter.io.listing import list_scan_files
from windml.datasets.downloads import cache as downloads
from windml.datasets.downloads.nexrad_bucket import fetch_volumes
from windml.errors import DataWarning, InputError, MissingDataError


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("windml.datasets.downloads.retries.PAUSES", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def flaky():
    """A server that gives the answers in its list, one after another."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, length = server.answers.pop(0)
            self.send_response(status)
            if length:
                self.send_header("Content-Length", length)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.url = f"http://127.0.0.1:{server.server_port}"
        yield server
        server.shutdown()


@pytest.fixture
def served(write, tmp_path, monkeypatch):
    file = write(b"radar", "server/scan")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=file.parent))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    entry = hashlib.sha256(b"radar").hexdigest(), f"http://127.0.0.1:{server.server_port}/scan"
    monkeypatch.setattr(downloads, "nexrad_registry", lambda: {"scan": entry})
    monkeypatch.setenv("WINDML_DATA", str(tmp_path / "home"))
    yield file
    server.shutdown()
    server.server_close()


def test_downloads_once_and_mends_a_damaged_copy(served, tmp_path):
    [path] = downloads.fetch_nexrad()
    assert path == tmp_path / "home/nexrad/scan"
    path.write_bytes(b"rad")
    assert downloads.fetch_nexrad("scan")[0].read_bytes() == b"radar"
    served.unlink()
    assert downloads.fetch_nexrad() == [path]


def test_a_wrong_checksum_leaves_nothing(served, tmp_path):
    served.write_bytes(b"other")
    with pytest.raises(MissingDataError, match="checksum is wrong"):
        downloads.fetch_nexrad()
    assert not list((tmp_path / "home/nexrad").iterdir())


def test_registry_has_every_scan_with_an_address(data):
    scans = pd.read_csv(data("nexrad/scans.csv")).dropna(subset="url")
    assert downloads.nexrad_registry() == {s.file: (s.sha256, s.url) for s in scans.itertuples()}


def test_a_busy_server_and_short_answers_are_tried_again(flaky, write):
    short = write(b"ra", "KLOT20210729_120500_V06")
    listing = f"<R><Contents><Key>2021/07/29/KLOT/{short.name}</Key><Size>5</Size></Contents></R>"
    flaky.answers = [
        *[(503, b"", 0), (200, listing[:30].encode(), 0), (200, listing.encode(), 0)],
        *[(429, b"", 0), (200, b"rad", 5), (200, b"rad", 0), (200, b"radar", 5)],
    ]
    [path] = fetch_volumes("KLOT", "2021-07-29 12:00", folder=short.parent, bucket=flaky.url)
    assert (path.read_bytes(), flaky.answers) == (b"radar", [])


@pytest.mark.parametrize(("status", "tries", "cause"), [(404, 1, "404"), (200, 4, "size is wrong")])
def test_a_download_gives_up(flaky, tmp_path, status, tries, cause):
    flaky.answers = [(status, b"rad", 0)] * 5
    with pytest.raises(MissingDataError, match=cause):
        downloads.download(tmp_path / "scan", None, flaky.url, size=5)
    assert (5 - len(flaky.answers), list(tmp_path.iterdir())) == (tries, [])


@pytest.fixture
def public(flaky, tmp_path, monkeypatch):
    """The same server in place of the public ones, and an empty data folder."""
    monkeypatch.setattr(downloads, "USWTDB", flaky.url)
    monkeypatch.setattr("windml.datasets.downloads.nexrad_bucket.BUCKET", flaky.url)
    monkeypatch.setenv("WINDML_DATA", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return flaky


def zipped(latitude):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("turbines.csv", f"ylat,xlong\n{latitude},-88.6\n")
    return content.getvalue()


def listing(*times):
    keys = (f"<Contents><Key>2021/07/29/KLOT/KLOT20210729_{t}</Key></Contents>" for t in times)
    return 200, f"<R>{''.join(keys)}</R>".encode(), 0


def test_the_us_table_is_downloaded_once_and_an_error_page_is_not_kept(public):
    public.answers = [(200, b"<html>Sign in</html>", 0)] * 4 + [(200, zipped(41.5), 0)]
    with pytest.raises(MissingDataError, match="no whole zip archive"):
        clutter.read_turbines("uswtdb")
    for _ in range(2):
        assert clutter.read_turbines("uswtdb").latitude.tolist() == [41.5]


def test_a_table_at_hand_comes_before_a_download(public, write, tmp_path):
    (tmp_path / "home/turbines").mkdir(parents=True)
    write(zipped(9.5), "home/turbines/uswtdb_V9_1.zip")
    write(zipped(10.5), "home/turbines/uswtdb_V10_0.zip")
    assert clutter.read_turbines("uswtdb").latitude.tolist() == [10.5]
    write("lat,lon\n50.5,8.5\n", "uswtdb")
    assert clutter.read_turbines("uswtdb").latitude.tolist() == [50.5]


def test_a_volume_is_fetched_by_its_name_unless_the_file_is_there(public, write, tmp_path):
    name = "KLOT20210729_123848_V06"
    public.answers = [listing("123301_V06", "123845_V06_MDM", "123845_V06"), (200, b"radar", 0)]
    for _ in range(2):
        [path] = list_scan_files(name)
        assert (path, path.read_bytes()) == (tmp_path / "home/nexrad" / name, b"radar")
    write(b"mine", name)
    assert list_scan_files(name)[0].read_bytes() == b"mine"


def test_a_name_that_the_bucket_lacks_leaves_the_batch_going(public):
    public.answers = [listing("123301_V06")]
    with pytest.warns(DataWarning, match="has no volume KLOT20210729_123848_V06"):
        assert len(list_scan_files(["KLOT20210729_123848_V06", "other.h5"])) == 2
    with pytest.raises(InputError, match="name is like"):
        downloads.fetch_nexrad("KLOT20211399_123848_V06")
