"""Headers, cookies, caching, limits and logs, as they are with no option given."""

import gzip
import logging
import re
import shutil

import pytest
from flask import request, session

from evalapp.app import create_app
from evalapp.assets import ASSETS
from evalapp.serving import logs, statics
from evalapp.sittings import answers
from evalapp.storage.tables import Answer, Recording, Sitting
from tests.support import Participant, new_study, part, stored

PAGE = {"Accept": "text/html"}
FORWARDED = {"X-Forwarded-For": "192.0.2.1, 192.0.2.2", "X-Forwarded-Proto": "https"}


def test_every_page_has_the_strict_policy_and_is_not_kept(app, tmp_path):
    for path in (new_study(app, tmp_path).path, "/t/unknown", "/nothing"):
        headers = app.test_client().get(path, headers=PAGE).headers
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert "unsafe" not in headers["Content-Security-Policy"]
        assert (headers["Cache-Control"], headers["Referrer-Policy"]) == ("no-store", "same-origin")


@pytest.mark.parametrize("proxies", [0, 1])
def test_proxy_headers_are_believed_only_when_configured(tmp_path, proxies):
    app = create_app(tmp_path / "data", proxies=proxies)
    app.add_url_rule("/who", "who", lambda: request.remote_addr)
    app.add_url_rule("/note", "note", lambda: session.setdefault("signed", "in"))
    client, path = app.test_client(), new_study(app, tmp_path).path
    cookie = client.get("/note", headers=FORWARDED).headers["Set-Cookie"]
    assert ("; Secure" in cookie) == bool(proxies)
    assert client.get("/who", headers=FORWARDED).text == ("192.0.2.2" if proxies else "127.0.0.1")
    headers = client.get(path, headers=FORWARDED).headers
    assert ("Strict-Transport-Security" in headers) == bool(proxies)
    assert ("; Secure" in headers["Set-Cookie"]) == bool(proxies)
    assert f"HttpOnly; Path={path}; SameSite=Lax" in headers["Set-Cookie"]


def test_text_is_compressed_and_sounds_are_kept_for_their_sitting(app, tmp_path):
    person = Participant(app, new_study(app, tmp_path).path)
    script = re.search(r'src="([^"]+)"', person.entered.text)[1]
    for path in (person.path, person.page["address"], script):
        packed = person.client.get(path, headers={"Accept-Encoding": "gzip"})
        assert gzip.decompress(packed.data) == person.client.get(path).data
    caching = person.client.get(person.page["sounds"]["A"]).cache_control
    assert caching.private and caching.max_age >= 3600


def test_a_cached_script_cannot_go_stale(app, tmp_path, monkeypatch):
    def stylesheet(app):
        return re.search(r"/static/\w+/style.css", app.test_client().get("/x", headers=PAGE).text)[
            0
        ]

    for name in ("old", "new"):
        shutil.copytree(ASSETS / "static", tmp_path / name / "static")
    (tmp_path / "new/static/audio.js").write_text("// changed")
    apps = []
    for name in ("old", "new"):
        monkeypatch.setattr(statics, "ASSETS", tmp_path / name)
        apps.append(create_app(tmp_path / "data"))
    old, new = map(stylesheet, apps)
    assert apps[1].test_client().get(new).cache_control.immutable
    assert apps[1].test_client().get(old).cache_control.no_store
    assert apps[1].test_client().get(new.replace("style.css", "../../secret")).status_code == 404


def test_sizes_are_limited(app, tmp_path):
    person = Participant(app, new_study(app, tmp_path, part(comments="spoken")).path)
    page, order = person.page, {"order": list("ABCDE")}
    assert person.submit(order | {"comment": "x" * 5001}).status_code == 422
    refused = person.submit(order | {"comment": "x" * 2_000_000})
    assert (refused.status_code, list(refused.json)) == (413, ["error"])
    for size, status in ((5_000_001, 413), (5_000_000, 204)):
        assert not stored(app, Answer) and not stored(app, Recording)
        recording = {"data": bytes(size), "content_type": "audio/webm"}
        assert person.client.put(f"{page['address']}/recording", **recording).status_code == status


def test_new_sittings_are_limited_well_above_a_lecture_hall(app, tmp_path):
    path, client = new_study(app, tmp_path).path, app.test_client()
    assert {client.post(path).status_code for _ in range(2000)} == {400}  # it has no cookie
    client.get(path)
    assert client.post(path).status_code == 429
    assert client.post(path, environ_base={"REMOTE_ADDR": "192.0.2.1"}).status_code == 303


def test_withdrawal_codes_cannot_be_guessed_at_speed(app, tmp_path):
    path, client = f"{new_study(app, tmp_path).path}/withdraw", app.test_client()
    statuses = [client.post(path, data={"code": "A"}).status_code for _ in range(301)]
    assert statuses == [404] * 300 + [429]


def test_a_key_copied_from_another_study_opens_nothing(app, tmp_path):
    Participant(app, new_study(app, tmp_path).path)
    path, client = new_study(app, tmp_path, name="other").path, app.test_client()
    client.set_cookie("sitting", stored(app, Sitting)[0].key, path=path)
    assert client.post(path).status_code == 303
    assert len({sitting.key for sitting in stored(app, Sitting)}) == 2


def test_the_log_holds_no_link_token_answer_or_address(app, tmp_path, caplog, monkeypatch):
    def fail(contents, sitting, submission):
        raise ValueError(submission, sitting.key)

    app.testing = False
    logs.log_requests(app)
    caplog.set_level(logging.INFO, "evalapp")
    study = new_study(app, tmp_path, part(comments="typed"), entry="lab")
    person = Participant(app, study.path, code="MY-NAME")
    person.client.get(f"{study.path}/mistyped?PROLIFIC_PID=MY-NAME")
    monkeypatch.setattr(answers, "store_answer", fail)
    reply = person.submit({"order": list("ABCDE"), "comment": "confidential"})
    assert (reply.status_code, list(reply.json)) == (500, ["error"])
    assert "ValueError" in caplog.text and "POST /t/<link> 303" in caplog.text
    (sitting,) = stored(app, Sitting)
    for private in (study.link, sitting.id, sitting.key, "MY-NAME", "confidential", "127.0.0.1"):
        assert private not in caplog.text
