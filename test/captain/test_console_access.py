"""Who gets in, over real sockets on the loopback."""

import http.client
import io
import os
import shutil
import socket
import ssl
import subprocess
import zipfile
from contextlib import closing
from dataclasses import replace
from unittest.mock import Mock
from urllib.parse import urlsplit

import pytest

from atlas_captain.console.mission_files import MissionFiles
from atlas_captain.console.routes import all_routes
from atlas_captain.console.server import WebServer, listening
from atlas_core.errors import AtlasError
from atlas_stack.console import open_site
from atlas_stack.options import Options

ANY_PORT = Options(console="0")
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}
DOORS = [
    ("GET", "/", {}),
    ("GET", "/socket", UPGRADE),
    ("GET", "/datasets", {}),
    ("POST", "/estop", {}),
    ("GET", "/shapes", {}),
    ("GET", "/missions", {}),
    ("GET", "/runs", {}),
    ("POST", "/missions", {}),  # these three are let in, to be told that they name nothing
    ("GET", "/runs/none/report", {}),
    ("GET", "/runs/none/log", {}),
]
OPEN, SHUT = [200, 101, *[200] * 5, *[400] * 3], [403] * len(DOORS)


def ask(site, method, path, headers, body=None, **tls):
    kind = http.client.HTTPSConnection if tls else http.client.HTTPConnection
    with closing(kind(urlsplit(site.origin).netloc, timeout=30, **tls)) as connection:
        connection.request(method, path, body, headers)
        return connection.getresponse()


def statuses(site, headers, query=""):
    return [ask(site, method, path + query, own | headers).status for method, path, own in DOORS]


def serving(options, node, folder):
    node.mission_files, node.clients.shapes.return_value = MissionFiles(folder), "{}"
    return open_site(options, all_routes(node, Mock(demonstrations=folder, logs=folder)))


def test_another_origin_or_host_can_neither_command_nor_watch(tmp_path):
    with serving(ANY_PORT, node := Mock(), tmp_path) as site:
        assert site.origin.startswith("http://127.0.0.1:")
        rebound = f"robot.example:{urlsplit(site.origin).port}"
        for headers in (
            {"Origin": "https://robot.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Host": rebound, "Origin": f"http://{rebound}"},
            {"Host": "127.0.0.1.robot.example"},
            {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "image"},
            {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
        ):
            assert statuses(site, headers) == SHUT, headers
        assert node.mock_calls == []
        assert statuses(site, {"Origin": site.origin}) == OPEN
        assert statuses(site, {"Host": "localhost:9", "Origin": "http://localhost:9"}) == OPEN
        assert ask(site, "GET", "/..%2Fsite.py", {}).status == 404


def test_no_name_reaches_outside_its_folder_and_an_upload_has_a_limit(tmp_path):
    mission, run = b"steps: [stop]\n", "2026-03-14T09-26-53.589793Z"
    for folder in (tmp_path, inner := tmp_path / "inner"):
        (folder / run).mkdir(parents=True)
        (folder / "m.yaml").write_bytes(mission)
    with serving(ANY_PORT, Mock(), inner) as site:
        assert ask(site, "GET", "/missions?name=m.yaml", {}).status == 200
        assert ask(site, "GET", f"/runs/{run}/log", {}).status == 200
        for name in ("../m.yaml", tmp_path / "m.yaml", "%00", ""):
            assert ask(site, "GET", f"/missions?name={name}", {}).status == 400
        for what in ("log", "report"):
            assert ask(site, "GET", f"/runs/..%2F{run}/{what}", {}).status == 400
        for size, status in ((256 * 1024, 200), (256 * 1024 + 1, 400), (300 * 1024, 400)):
            body = mission.ljust(size, b"#")
            assert ask(site, "POST", "/missions?name=../new.yaml", {}, body).status == status
    assert [path.name for path in tmp_path.rglob("*.yaml")] == ["m.yaml"] * 2


def test_a_log_is_downloaded_whole_even_from_a_computer_without_a_clock(tmp_path):
    (run := tmp_path / "1970-01-01T00-01-00.000000Z").mkdir()
    (segment := run / "segment_000000.mcap").write_bytes(content := bytes(range(256)) * 2000)
    os.utime(segment, (60, 60))
    with serving(ANY_PORT, Mock(), tmp_path) as site:
        connection = http.client.HTTPConnection(urlsplit(site.origin).netloc, timeout=30)
        with closing(connection):
            connection.request("GET", f"/runs/{run.name}/log")
            archive = zipfile.ZipFile(io.BytesIO(connection.getresponse().read()))
    assert archive.read(f"{run.name}/{segment.name}") == content


def test_with_a_token_nobody_gets_in_without_it(tmp_path):
    options = replace(ANY_PORT, console_token=str(file := tmp_path / "token"))
    with serving(options, node := Mock(), tmp_path) as site:
        token = file.read_text().strip()
        assert (site.address, file.stat().st_mode & 0o77) == (f"{site.origin}/?token={token}", 0)
        for query in ("", "?token=", f"?token={token[:-1]}", "?token=%C3%A9"):
            assert statuses(site, {}, query) == SHUT
        assert statuses(site, {"Origin": "https://robot.example"}, f"?token={token}") == SHUT
        assert node.mock_calls == []
        cookie = ask(site, "GET", f"/?token={token}", {}).headers["Set-Cookie"]
        assert "HttpOnly" in cookie
        assert statuses(site, {"Cookie": cookie.partition(";")[0]}) == OPEN
        assert statuses(site, {"Authorization": f"Bearer {token}"}) == OPEN


def test_any_other_address_gets_a_token(monkeypatch):
    monkeypatch.setattr("atlas_stack.console.listening", lambda *_, **__: listening("127.0.0.1", 0))
    with open_site(Options(console="0.0.0.0:8443"), []) as site:
        assert "?token=" in site.address
        assert ask(site, "GET", "/", {}).status == 403
    with pytest.raises(AtlasError, match="needs a token"):
        WebServer(Mock(getsockname=lambda: ("0.0.0.0", 8443)), [])


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_it_serves_by_tls(tmp_path):
    pem = tmp_path / "atlas.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=atlas"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    with open_site(replace(ANY_PORT, console_certificate=str(pem)), []) as site:
        trusting = ssl.create_default_context(cafile=pem)
        assert ask(site, "GET", "/headset", {}, context=trusting).status == 200


def test_bad_options_are_named(tmp_path):
    (file := tmp_path / "short").write_text("secret")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for changes, cause in (
            ({"console": "localhost"}, "no address"),
            ({"console": "70000"}, "no address"),
            ({"console": str(taken.getsockname()[1])}, "already in use"),
            ({"console_token": str(file)}, "16 to 200"),
            ({"console_certificate": str(file)}, "certificate and its key"),
            ({"console_certificate": str(tmp_path / "none")}, "No such file"),
        ):
            with pytest.raises(AtlasError, match=cause):
                open_site(replace(ANY_PORT, **changes), [])
