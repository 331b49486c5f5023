import http.client
import random
import socket
import sys
from urllib.parse import urlsplit

import psutil
import pytest

from oysterforge.shared.errors import UserError
from oysterforge.trainer.app.server import serving


def project_address(ask, link):
    return f"{link}api/projects/{ask(f'{link}api/home')[1]['first']}"


def test_it_listens_on_loopback_only(serve):
    port = urlsplit(serve()).port
    listening = [one.laddr for one in psutil.Process().net_connections() if one.status == psutil.CONN_LISTEN]
    assert [address.ip for address in listening if address.port == port] == ["127.0.0.1"]


def test_nothing_is_served_without_the_token(serve, ask, site):
    link = serve(site)
    origin, token = link.removesuffix("/").rsplit("/", 1)
    assert ask(f"{link}api/home")[0] == ask(link)[0] == ask(link.removesuffix("/"))[0] == 200
    for start in ("", f"/{token[:-1]}", f"/{token}x", f"/{urlsplit(serve()).path.strip('/')}", "/%C3%A9"):
        for path in ("/", "/api/home", "/js/main.js"):
            status, text = ask(f"{origin}{start}{path}")
            assert status == 403 and token.encode() not in text


def test_other_origins_and_host_names_are_refused(serve, ask):
    link = serve()
    address, port = f"{link}api/home", urlsplit(link).port
    assert ask(address, Host=f"localhost:{port}", Origin=f"http://localhost:{port}")[0] == 200
    for origin in ("http://reef.example", "null", f"http://127.0.0.1:{port + 1}", f"https://127.0.0.1:{port}"):
        assert ask(address, Origin=origin)[0] == 403
    for host in (f"reef.example:{port}", "127.0.0.1", f"localhost.reef.example:{port}"):
        assert ask(address, Host=host)[0] == 403


def test_the_link_on_a_browsers_command_line_works_once(ask):
    with serving() as guard:
        link = guard.single_use_link()
        assert urlsplit(guard.link).path not in link
        assert [ask(link)[0], ask(link)[0]] == [200, 403]


def test_only_what_was_opened_is_served(serve, ask, site, tmp_path):
    link = serve(site)
    project, secret = project_address(ask, link), tmp_path / "notes.csv"
    secret.write_text("private")
    assert ask(f"{project}/files/oysters.csv")[0] == 200
    if sys.platform != "win32":
        (site / "plots.csv").unlink()
        (site / "plots.csv").symlink_to(secret)
        assert ask(f"{project}/files/plots.csv")[0] == 404
    connection = http.client.HTTPConnection(urlsplit(link).netloc)  # It sends a path as it is given.
    addresses = [f"{project}/files/{name}" for name in ("../notes.csv", "..%2Fnotes.csv", "review.sqlite")]
    addresses += [f"{link}../__init__.py", f"{link}..%2F__init__.py", f"{link}api/projects/0123456789abcdef"]
    for address in [*addresses, f"{link}api/footage/{project[-16:]}/frame?time=0"]:
        connection.request("GET", address.removeprefix(f"http://{urlsplit(link).netloc}"))
        response = connection.getresponse()
        assert (response.status, b"private" in response.read()) == (404, False), address
    connection.close()


def test_a_report_from_someone_else_runs_no_script(serve, visit, ask, site):
    (site / "report.html").write_text("<title>plain</title><script>document.title = 'ran'</script>")
    page = visit(link := serve(site))
    other = page.context.new_page()
    other.goto(f"{project_address(ask, link)}/report")
    assert other.title() == "plain"


def test_a_port_in_use_and_a_wrong_folder_are_refused_with_a_remedy(refusal, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Leave out --port" in refusal("app", "--port", taken.getsockname()[1], "--no-browser")
    assert "does not exist" in refusal("app", tmp_path / "none", "--no-browser")
    (tmp_path / "empty").mkdir()
    with pytest.raises(UserError, match="no survey and no pictures"), serving(tmp_path / "empty"):
        pass
    assert not (tmp_path / "empty-reviewed").exists()


@pytest.mark.parametrize("folder", ["site", "photos"])
def test_mangled_requests_get_a_sentence_and_change_nothing_else(folder, request, serve, ask):
    project = project_address(ask, serve(request.getfixturevalue(folder)))
    first, second = ask(f"{project}/next?count=2")[1]
    untouched, dice = ask(f"{project}/plots/{second}"), random.Random(0)
    odd = [None, -1, 0, 2**70, 1e300, float("nan"), "", "x", [], [[]], [[[]]], [[[1]]], [[1, 2]], [[[1, 2]]], {}, True]
    oyster = {"id": -5, "outline": [[[10, 10], [50, 12], [30, 60]]], "state": "live", "line": None}
    bodies = {
        "edit": {"put": [oyster], "remove": [1], "status": "open"},
        "offers": {"point": [60, 50], "replacing": 1},
        "reshape": {"tool": "split", "points": [[0, 0], [400, 300]], "crossed": [1, 2]},
    }
    for _ in range(150):
        action, body = dice.choice(list(bodies.items()))
        body = body | {dice.choice(list(body)): dice.choice(odd)}
        if action == "edit" and dice.random() < 0.6:
            body = {"put": [oyster | {dice.choice(list(oyster)): dice.choice(odd)}]}
        status, answer = ask(f"{project}/plots/{first}/{action}", body)
        assert status in (200, 400), (action, body, answer)
    assert ask(f"{project}/plots/{first}")[0] == 200
    assert ask(f"{project}/plots/{second}") == untouched
