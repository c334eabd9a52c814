"""Requests at the same moment. Each app has its own connections and queue, as a process has."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from threading import Barrier

import pytest

from evalapp.app import create_app
from evalapp.errors import EvalappError
from evalapp.storage.group_commit import committed
from evalapp.storage.tables import Answer, Invitation, Sitting, db, new_token
from tests.servers import on_both_databases
from tests.support import Participant, new_study, stored

pytestmark = on_both_databases
RACERS = 18


@pytest.fixture
def race(app, tmp_path, database_url):
    """Calls `run(client, number)` in many threads at once, and returns what each returned."""
    apps = [app, *(create_app(tmp_path / "data", database_url=database_url) for _ in range(2))]

    def start(run, path="/", key=None):
        barrier = Barrier(RACERS)

        def racer(number):
            client = apps[number % len(apps)].test_client()
            client.set_cookie("sitting", key or new_token(), path=path)
            barrier.wait()
            return run(client, number)

        with ThreadPoolExecutor(RACERS) as pool:
            return list(pool.map(racer, range(RACERS)))

    yield start
    for each in apps:
        with each.app_context():
            db.engine.dispose()


def test_the_quota_holds_and_no_order_is_given_twice(app, tmp_path, race):
    path = new_study(app, tmp_path, quota=7).path
    assert Counter(race(lambda client, _: client.post(path).status_code)) == {303: 7, 403: 11}
    assert sorted(sitting.slot for sitting in stored(app, Sitting)) == list(range(7))


@pytest.mark.parametrize(
    ("entry", "form"), [("open", {}), ("lab", {"code": "7"}), ("open", {"simulated": "1"})]
)
def test_one_person_gets_one_sitting(app, tmp_path, race, entry, form):
    path = new_study(app, tmp_path, entry=entry).path
    key = new_token() if entry == "open" else None
    replies = race(lambda client, _: client.post(path, data=form), path, key)
    (sitting,) = stored(app, Sitting)
    assert all(f"sitting={sitting.key};" in reply.headers["Set-Cookie"] for reply in replies)


def test_of_rival_answers_one_is_stored_and_only_it_is_acknowledged(app, tmp_path, race):
    person = Participant(app, new_study(app, tmp_path).path)
    page, orders = person.page, [list(order) for order in permutations("ABCDE")]
    heard = {slot: {"plays": 1, "seconds": 1} for slot in page["sounds"]}

    def submit(client, number):  # every answer is sent twice
        body = {"answer": {"order": orders[number // 2]}, "listening": heard, "response_seconds": 1}
        return client.post(page["address"], json=body).json

    receipts = race(submit, person.path, stored(app, Sitting)[0].key)
    (answer,) = stored(app, Answer)
    winners = [orders[number // 2] for number, receipt in enumerate(receipts) if receipt["stored"]]
    assert winners == [answer.content["order"]] * 2
    assert {receipt["position"] for receipt in receipts} == {1}


def test_an_answer_that_races_a_withdrawal_leaves_nothing(app, tmp_path, race):
    person = Participant(app, new_study(app, tmp_path).path)
    page, (sitting,) = person.page, stored(app, Sitting)
    heard = {slot: {"plays": 1, "seconds": 1} for slot in page["sounds"]}
    body = {"answer": {"order": list("ABCDE")}, "listening": heard, "response_seconds": 1}

    def act(client, number):
        if number % 6:
            return client.post(page["address"], json=body).status_code
        code = {"code": sitting.withdrawal_code}
        return client.post(f"{person.path}/withdraw", data=code).status_code

    assert set(race(act, person.path, sitting.key)) <= {200, 403, 404}
    assert stored(app, Sitting) == stored(app, Answer) == []


def test_a_write_is_acknowledged_only_if_its_group_was_committed(app, tmp_path, race):
    study = new_study(app, tmp_path)

    def invite(client, number):
        def write():
            if number % 3 == 1:
                raise EvalappError("refused")
            db.session.add(Invitation(study_id=study.id, label=str(number)))
            return 1 / number

        with client.application.app_context():
            try:
                return committed(write) and str(number)
            except (EvalappError, ZeroDivisionError):
                return None

    acknowledged = set(race(invite))
    assert acknowledged - {None} == {each.label for each in stored(app, Invitation)}
    assert {"0", "1", "4"}.isdisjoint(acknowledged)
