"""Every request here goes to the server that the test has started on 127.0.0.1. Only its headers say otherwise."""

import json
from pathlib import Path

import pytest

from segclust.annotation.server import MOST_BODY

STROKE = {"image": 0, "number": 1, "points": [[5, 5]]}


def test_nothing_is_served_or_changed_without_the_token(images, serve):
    client = serve("in")
    assert [each.getsockname()[0] for each in client.sockets] == ["127.0.0.1"]
    paths = ["static/teach.js", "state", "image/0", "thumbnail/0", "tile/picture/0?bands=0"]
    assert {client.fetch(f"/{client.token}/{path}")[0] for path in paths} == {200}
    assert client.fetch(f"/?token={client.token}")[0] == 200
    for token in ("", "x", client.token[:-1], client.token + "0", "%C3%A9"):
        answers = [client.fetch(f"/{token}/{path}") for path in paths]
        answers += [client.fetch(f"/?token={token}"), client.fetch(f"/{token}/do/brush", json.dumps(STROKE))]
        assert {status for status, _ in answers} <= {403, 405}
        assert not any(client.token.encode() in text for _, text in answers)
    assert not list(Path("in_marks").glob("*.geojson"))
    assert serve("in").token != client.token


def test_host_and_origin_must_be_local_and_the_same_on_any_port(images, serve):
    client = serve("in")
    own = f"127.0.0.1:{client.port}"
    expected = {
        (own, f"http://{own}"): 200,
        ("localhost:9999", "http://localhost:9999"): 200,  # the near end of an SSH tunnel
        ("[::1]:9999", "http://[::1]:9999"): 200,
        (f"site.invalid:{client.port}", f"http://site.invalid:{client.port}"): 403,
        ("localhost.site.invalid", "http://localhost.site.invalid"): 403,
        (own, "http://site.invalid"): 403,
        (own, "http://127.0.0.1:9999"): 403,
        (own, "null"): 403,
    }
    path = f"/{client.token}/do/rest"
    assert {pair: client.fetch(path, "{}", {"Host": pair[0], "Origin": pair[1]})[0] for pair in expected} == expected


def test_requests_are_bounded_and_reach_only_the_inputs(images, serve):
    client = serve("in")
    for path in ("static/../server.py", "static/%2e%2e%2fserver.py", "static/teach.html", "results/index.html"):
        assert client.fetch(f"/{client.token}/{path}")[0] == 404
    for query in (
        "3?bands=0",
        "0?bands=1",
        "0?bands=0&row=1",
        "0?bands=0&level=99",
        "0?bands=0&z=1",
        "0?bands=0&gain=nan",
        "2?bands=0",
    ):
        assert client.fetch(f"/{client.token}/tile/picture/{query}")[0] == 400
    wrong = [{"image": 3}, {"image": "../a"}, {"number": 9}, {"width": 10**9}, {"z": 1}, {"frame": 1}]
    wrong += [{"points": points} for points in ([], [[1]], [[1e30, 0]], [[float("nan"), 0]], "x", [[0, 0]] * 20_001)]
    for fields in wrong:
        assert "unexpected" not in client.do("brush", 400, **STROKE | fields)
    for fields in ({"name": "x" * 101}, {"name": 5}, {"colour": "red;x"}):
        client.do("class", 400, number=1, **fields)
    client.do("objects", 400, which="--force")
    for body in ("", "[]", "[" * 100_000):
        assert client.fetch(f"/{client.token}/do/brush", body)[0] == 400
    assert client.fetch(f"/{client.token}/do/brush", "", {"Content-Length": str(MOST_BODY + 1)})[0] == 400
    with pytest.raises(ConnectionError):
        client.fetch(f"/{client.token}/state", headers={"X-Long": "x" * 100_000})
    assert not client.until(bool)["canUndo"]


def test_a_port_that_is_taken_and_a_missing_input_get_one_line(images, serve, segclust):
    taken = serve("in").port
    assert "--port" in segclust(f"teach in --marks other --no-browser --port {taken}", status=1).stderr
    assert "no such file" in segclust("teach nowhere --no-browser", status=1).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["in", "in_marks"]
