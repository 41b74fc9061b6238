"""Tokens, replaced models, overload, learning, and being stopped or killed."""

import http.client
import signal
import socket
import threading
from contextlib import ExitStack, closing
from copy import copy

import pytest
from annif_client import AnnifClient

from hiergraph import Tagger
from tests.serve.running import JAZZ, NOVEL, bilingual, eventually, running, uri

SUGGEST = "projects/toy/suggest"
FORM = {"content-type": "application/x-www-form-urlencoded"}


def best(service, text):
    response = service.post(SUGGEST, data={"text": text})
    response.raise_for_status()
    return next((each["label"] for each in response.json()["results"]), None)


def begun(service, stack):
    """A connection whose request lacks the last five bytes of its body."""
    connection = stack.enter_context(closing(http.client.HTTPConnection("127.0.0.1", service.port, timeout=30)))
    connection.request("POST", f"/v1/{SUGGEST}", b"text=", FORM | {"content-length": "10"})
    return connection


def refuses_connections(service):
    # uvicorn waits out its grace for a connection that came just as the port closed, so none is left open.
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", service.port)) != 0


def test_a_token_protects_every_call_but_the_health_check(folder):
    with running("serve", folder, HIERGRAPH_TOKEN="sesame") as service:
        bearers = (
            {},
            {"authorization": "Bearer sesam"},
            {"authorization": "Basic ü"},
            {"authorization": "Bearer sesame"},
        )
        assert [service.get("projects", headers=each).status_code for each in bearers] == [401, 401, 401, 200]
        assert [service.get(path).status_code for path in ("", "nothing", "health")] == [401, 401, 200]
        assert AnnifClient(api_base=service.url.replace("//", "//any:sesame@")).suggest("toy", JAZZ)


@pytest.mark.parametrize("token", ["", "sesame"])
def test_only_a_token_shows_the_ids_of_training_records(folder, token):
    with running("serve", folder, HIERGRAPH_TOKEN=token) as service:
        response = service.post("projects/toy/explain", data={"text": JAZZ}, headers={"authorization": "Bearer sesame"})
    (why,) = response.json()["results"]
    assert {each["id"] is not None for each in why["neighbors"]} == {bool(token)}


def test_a_replaced_model_is_taken_up_with_no_failed_request_and_a_damaged_one_is_not(folder):
    with running("serve", folder) as service:
        assert best(service, NOVEL[0]) != "Unused"
        newer = copy(bilingual()).partial_fit(NOVEL, [[uri("unused")]] * 5)
        (saving := threading.Thread(target=newer.save, args=[folder])).start()
        eventually(lambda: best(service, NOVEL[0]) == "Unused")
        saving.join()
        (folder / "model.json").write_text("{")
        next(line for line in service.process.stderr if "keeps its former model" in line)
        assert best(service, NOVEL[0]) == "Unused"


def test_overload_gets_503_and_sigterm_lets_requests_finish(folder):
    with running("serve", folder) as service, ExitStack() as stack:
        with ExitStack() as crowd:
            for _ in range(256):
                begun(service, crowd)
            eventually(lambda: service.get("projects").status_code == 503)
            assert service.get("health").status_code == 200
        eventually(lambda: service.get("projects").status_code == 200)
        connection = begun(service, stack)
        service.get("health")  # by now the request has arrived
        service.process.send_signal(signal.SIGTERM)
        eventually(lambda: refuses_connections(service), 20)
        connection.send(b"jazzy")
        assert (connection.getresponse().status, service.process.wait(30)) == (200, 0)


def test_a_document_that_got_its_204_outlasts_a_kill_and_is_learned(folder):
    def lesson(label):
        return [{"text": text, "subjects": [{"uri": uri(label), "label": "any"}]} for text in NOVEL]

    with running("serve", folder, "--learn") as service:
        refused = service.post("projects/toy/learn", json=lesson("tennis") + lesson("absent"))
        assert (refused.status_code, "document 5: unknown label" in refused.json()["detail"]) == (400, True)
        assert service.get("health").json()["learning"]["waiting"] == 0
        assert AnnifClient(api_base=service.url).learn("toy", lesson("unused")).status_code == 204
        service.stop(signal.SIGKILL)
    with running("serve", folder, "--learn") as service:
        eventually(lambda: best(service, "zorblax quibbling") == "Unused")
        eventually(lambda: service.get("health").json()["learning"] == {"waiting": 0, "failing": False})
    assert Tagger.load(folder).predictor_.counts.documents == 305


def test_an_id_that_waits_or_is_learned_is_refused_on_an_unrelated_text(folder):
    def sent(text, **params):
        lesson = [{"document_id": "a1", "text": text, "subjects": [{"uri": uri("jazz")}]}]
        return service.post("projects/toy/learn", json=lesson, params=params)

    with running("serve", folder, "--learn") as service:
        assert (sent(JAZZ).status_code, sent("x0tennis x1sport").status_code) == (204, 400)
        eventually(lambda: service.get("health").json()["learning"] == {"waiting": 0, "failing": False})
        assert "?match=id replaces that record" in sent("x0tennis x1sport").json()["detail"]
        assert [sent("x0tennis x1sport", match=each).status_code for each in ("both", "id")] == [400, 204]


def test_mistakes_are_refused_before_the_port_opens(cli, folder, trained, tmp_path, monkeypatch):
    trained("hvhmc").save(tmp_path / "other" / "toy")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Address already in use" in cli("serve", folder, "--port", taken.getsockname()[1]).err
    for arguments, cause in [
        ((folder, tmp_path / "other" / "toy"), "two models would be the project 'toy'"),
        ((tmp_path / "other" / "toy", "--learn"), "only the model hybrid can learn"),
        ((folder, "--allow-origin", "*"), "expected a site"),
        ((folder, "--language", "sv"), "not supported"),
    ]:
        assert cause in cli("serve", *arguments, "--port", 0).err
    monkeypatch.setattr("hiergraph.serve.listening.is_loopback", lambda _: False)
    monkeypatch.delenv("HIERGRAPH_TOKEN", raising=False)
    assert "set HIERGRAPH_TOKEN" in cli("serve", folder, "--learn", "--port", 0).err
