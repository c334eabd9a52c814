import json
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from unittest.mock import Mock

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import select, update

from evalapp import reports
from evalapp.app import create_app
from evalapp.cli import main
from evalapp.console import accounts, sittings
from evalapp.errors import EvalappError
from evalapp.jobs import queue
from evalapp.simulator import simulate
from evalapp.storage import group_commit
from evalapp.storage.tables import Answer, Job, Recording, Sitting, Study, db
from evalapp.studies import catalogue, metrics, withdrawal
from evalapp.studies.archive import write_archive
from evalapp.studies.archive_merging import load_archive
from evalapp.studies.definition import TASKS
from evalapp.studies.export import study_results
from evalapp.studies.links import study_path
from matcher import MatcherError
from tests.evalapp.console.acting import Experimenter, work
from tests.servers import on_both_databases
from tests.support import Participant, new_study, part, stored


@pytest.fixture
def laptop(tmp_path):
    """A second installation."""
    other = create_app(tmp_path / "laptop")
    yield other
    with other.app_context():
        db.engine.dispose()


def pack(app, name="archive.zip"):
    path = app.config["DATA_FOLDER"].root.parent / name
    with app.app_context():
        write_archive(catalogue.find_study("study"), path)
    return path


def load(app, path, **options):
    with app.app_context():
        return str(load_archive(path, **options))


def opened(app):
    with app.app_context():
        study = catalogue.find_study("study")
        catalogue.set_state(study, "open")
        return study_path(study)


def report_of(app):
    with app.app_context():
        report = reports.build_report(study_results("study", simulated=True))
    return [reports.export_bytes(report, file) for file in ("report.json", "answers.csv")]


def contents_of(app):
    with app.app_context():
        rows = [db.session.execute(select(table)).all() for table in db.metadata.sorted_tables]
    return rows, set(app.config["DATA_FOLDER"].sounds.glob("*"))


def rewritten(path, change):
    with zipfile.ZipFile(path) as source:
        members = {name: source.read(name) for name in source.namelist()}
    change(members)
    with zipfile.ZipFile(path.with_name("changed.zip"), "w", zipfile.ZIP_DEFLATED) as target:
        for name, content in members.items():
            target.writestr(name, content)
    return path.with_name("changed.zip")


def test_a_study_of_every_method_gives_the_same_report_elsewhere(app, laptop, tmp_path):
    study = new_study(app, tmp_path, {"kind": "consent"}, *map(part, TASKS), sounds={"stimuli": 3})
    simulate(study.path, listeners=3, app=app)
    first = stored(app, Sitting)[0]
    with app.app_context():
        db.session.add(
            Recording(sitting_id=first.id, position=1, media_type="audio/ogg", audio=b"hi")
        )
        metrics.add_metrics(
            db.session.get(Study, study.id), {"mine": {"ranking": {"tone1": {"match1": 1.0}}}}
        )
    assert load(laptop, pack(app)) == "Created study 'study': 3 sittings added."
    assert report_of(laptop) == report_of(app)
    assert stored(laptop, Recording)[0].audio == b"hi"
    with zipfile.ZipFile(pack(app)) as zipped:
        everything = b"".join(map(zipped.read, zipped.namelist()))
    assert first.key.encode() not in everything and study.link.encode() not in everything


def test_two_laptops_merge_into_the_report_of_one_and_merging_twice_changes_nothing(
    app, laptop, tmp_path
):
    whole = create_app(tmp_path / "whole")
    for each in (app, laptop):  # made apart, from the same file and sounds
        path = new_study(each, tmp_path, entry="lab").path
        simulate(path, listeners=2, noise=0.3, seed=len(stored(app, Sitting)), app=each)
        Participant(each, path, code="1").finish()
    here, there = pack(app, "here.zip"), pack(laptop, "there.zip")
    assert load(app, there) == "Merged into study 'study': 3 sittings added."
    load(laptop, here), load(whole, there), load(whole, here)
    merged = contents_of(app)
    assert load(app, there).endswith("no new sittings.") and contents_of(app) == merged
    assert report_of(app) == report_of(laptop) == report_of(whole)
    assert len(json.loads(report_of(app)[0])["participants"]["included"]) == 6


@on_both_databases
def test_a_later_archive_brings_progress_and_exclusions_and_an_earlier_takes_none_back(
    app, laptop, tmp_path
):
    participant = Participant(app, new_study(app, tmp_path).path)
    participant.submit()
    earlier = pack(app, "earlier.zip")
    load(laptop, earlier)
    participant.finish()
    with app.app_context():
        sittings.exclude(db.session.scalar(select(Sitting)), "coughing")
    assert "1 sitting brought up to date" in load(laptop, pack(app))
    load(laptop, earlier)
    (sitting,) = stored(laptop, Sitting)
    assert (sitting.state, sitting.excluded, len(stored(laptop, Answer))) == (
        "finished",
        "coughing",
        2,
    )


@on_both_databases
def test_withdrawals_travel_and_no_archive_undoes_one(app, laptop, tmp_path):
    Participant(app, new_study(app, tmp_path).path).finish()
    old = pack(app, "old.zip")
    load(laptop, old)
    with laptop.app_context():
        withdrawal.withdraw(withdrawal.find_by_code(stored(app, Sitting)[0].withdrawal_code))
    assert "1 sitting deleted as withdrawn" in load(app, pack(laptop))
    for each in (app, laptop):
        assert "1 sitting left out as withdrawn" in load(each, old) and not stored(each, Answer)


def test_an_archive_has_no_say_over_another_study(app, tmp_path):
    Participant(app, new_study(app, tmp_path, name="other").path).finish()
    new_study(app, tmp_path)

    def claim_withdrawal(members):
        header = json.loads(members["archive.json"]) | {"withdrawn": [stored(app, Sitting)[0].id]}
        members["archive.json"] = json.dumps(header)

    load(app, rewritten(pack(app), claim_withdrawal))
    with app.app_context():
        assert stored(app, Sitting) and not withdrawal.withdrawn_sittings()


def test_a_different_study_is_not_merged_and_a_sitting_is_not_copied(app, laptop, tmp_path):
    Participant(app, new_study(app, tmp_path).path).finish()
    new_study(laptop, tmp_path, part(repeats=1))
    with pytest.raises(EvalappError, match="settings or sounds differ"):
        load(laptop, pack(app))
    assert load(laptop, pack(app), name="theirs").startswith("Created study 'theirs'")
    with pytest.raises(EvalappError, match="in another study here"):
        load(laptop, pack(app), name="again")


@on_both_databases
def test_the_console_loads_an_archive_with_the_senders_rights(app, admin, laptop, tmp_path):
    study = new_study(app, tmp_path)
    Participant(app, study.path).finish()
    data = (
        admin.visit(study, "/manage")
        .press("Download an archive")
        .wait()
        .follow("Download")
        .response.data
    )
    files = {"study.evalapp.zip": data}
    outsider = (
        Experimenter(app, "outsider").open("/console/archives").press("Load", files=files).wait()
    )
    assert "name 'study' is taken" in outsider.text
    Experimenter(laptop, "first")
    colleague = (
        Experimenter(laptop, "colleague")
        .open("/console/archives")
        .press("Load", files=files)
        .wait()
    )
    assert "1 sitting added" in colleague.text and "Paused" in colleague.text
    Participant(laptop, opened(laptop)).finish()
    admin.visit(study, "/manage").follow("Merge an archive").press(
        "Load", files={"b.zip": pack(laptop).read_bytes()}
    )
    assert "2 Finished" in admin.wait().press("Merge").wait().text
    assert not [path for path in app.config["DATA_FOLDER"].uploads.rglob("*") if path.is_file()]


@pytest.fixture
def parted(app, laptop, tmp_path):
    """An archive from a laptop that deleted ANN, and has an exclusion and a metric undone here."""
    study = new_study(app, tmp_path, entry="lab")
    for code in ("ann", "bob"):
        Participant(app, study.path, code=code).finish()
    load(laptop, pack(app))
    Participant(laptop, opened(laptop), code="cy").finish()
    with laptop.app_context():
        there = catalogue.find_study("study")
        withdrawal.withdraw(sittings.find_participant(there, "ann"))
        sittings.exclude(sittings.find_participant(there, "bob"), "coughing")
        metrics.add_metrics(there, {"mine": {"ranking": {"tone1": {"match1": 1.0}}}})
    return pack(laptop, "there.zip")


def standing(app):
    return {each.identifier: each.excluded for each in stored(app, Sitting)}


def test_the_console_shows_what_a_merge_will_do_and_does_what_is_ticked(app, admin, parted):
    admin.open("/console/archives").press("Load", files={"a.zip": parted.read_bytes()}).wait()
    assert "has not been merged" in admin.open("/console").text
    admin.follow("See what merging will do")
    assert "1 sitting added" in admin.text and standing(app) == {"ANN": None, "BOB": None}
    delete, exclude, metric = admin.page.select("label.choice")
    assert "ANN" in delete.text and "coughing" in exclude.text and "mine" in metric.text
    admin.press("Merge", {"agreed": exclude.input["value"]}).wait()
    assert "1 sitting kept, though deleted in the archive" in admin.text
    assert standing(app) == {"ANN": None, "BOB": "coughing", "CY": None}
    assert not stored(app, Study)[0].added_metrics
    assert not list(app.config["DATA_FOLDER"].exports.glob("*/*"))


def test_a_merge_says_that_it_keeps_a_metric_that_differs(app, admin, parted):
    assert "metric" not in load(app, parted) + load(app, parted)
    with app.app_context():
        metrics.set_direction(catalogue.find_study("study"), "mine", higher_is_closer=True)
    admin.open("/console/archives").press("Load", files={"a.zip": parted.read_bytes()}).wait()
    said = "the metric 'mine' kept as here"
    assert said in admin.text and said in admin.press("Merge").wait().text
    assert stored(app, Study)[0].added_metrics["mine"]["higher_is_closer"]


@pytest.mark.parametrize("mishap", ["worker keeps dying", "account removed"])
def test_an_uploaded_archive_does_not_outlive_its_job(app, admin, mishap):
    Experimenter(app, "colleague").open("/console/archives").press("Load", files={"a.zip": b"x"})
    (upload,) = app.config["DATA_FOLDER"].uploads.rglob("a.zip")
    with app.app_context():
        if mishap == "account removed":
            accounts.remove_account(accounts.find_account("colleague"))
        else:
            db.session.execute(update(Job).values(state="running", crashes=queue.MOST_CRASHES))
            queue.requeue("studies", crashed=True)
    work(app)
    assert stored(app, Job)[0].state == "failed" and not upload.exists()


def test_a_merge_that_a_withdrawal_overtook_says_so_and_changes_nothing(app, admin, parted):
    admin.open("/console/archives").press("Load", files={"a.zip": parted.read_bytes()}).wait()
    with app.app_context():
        withdrawal.withdraw(stored(app, Sitting)[1])
    assert "Load the archive again" in admin.press("Merge").text and standing(app) == {"ANN": None}


def test_a_merge_that_a_stopping_server_cuts_short_is_finished(app, admin, parted, monkeypatch):
    admin.open("/console/archives").press("Load", files={"a.zip": parted.read_bytes()}).wait()
    with monkeypatch.context() as patched, pytest.raises(SystemExit):
        patched.setattr(group_commit, "is_busy", sys.exit)  # as the worker does on SIGTERM
        admin.press("Merge").wait()
    with app.app_context():
        queue.requeue("studies")
    assert "1 sitting added" in admin.wait().text
    assert not list(app.config["DATA_FOLDER"].exports.glob("*/*"))


@pytest.mark.parametrize(
    ("flags", "typed", "left"),
    [
        ([], "", {"ANN": None, "BOB": None}),
        ([], "y\nn\nn\n", {"BOB": None, "CY": None}),
        (["--only-answers"], "", {"ANN": None, "BOB": None, "CY": None}),
        (["--yes"], "", {"BOB": "coughing", "CY": None}),
    ],
)
def test_the_command_asks_too(app, parted, tmp_path, flags, typed, left):
    command = ["archive", "import", str(parted), "--data", str(tmp_path / "data"), *flags]
    assert "Delete P" in CliRunner().invoke(main, command, typed).output
    assert standing(app) == left


def test_a_merge_lets_answers_in_and_can_be_repeated_if_cut_short(
    app, laptop, tmp_path, monkeypatch
):
    study = new_study(app, tmp_path)
    load(laptop, pack(app))
    participant = Participant(laptop, opened(laptop))
    simulate(study.path, listeners=3, app=app)

    def answering_and_dying(seconds):
        with ThreadPoolExecutor() as pool:
            assert pool.submit(participant.submit).result().json["stored"]
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr("evalapp.studies.archive_merging.PAGES_AT_ONCE", 1)
        patched.setattr(group_commit, "time", Mock(monotonic=monotonic, sleep=answering_and_dying))
        load(laptop, pack(app))
    assert load(laptop, pack(app)).endswith("2 sittings added.")
    assert len(stored(laptop, Answer)) == 3 * 2 + 1


def escaping(members):
    name = next(name for name in members if name.startswith("sounds/"))
    members["archive.json"] = members["archive.json"].replace(name[7:].encode(), b"../../out.wav")
    members["sounds/../../out.wav"] = members[name]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (escaping, "outside the zip file"),
        (lambda members: members.update({"archive.json": '{"format": 3}'}), "newer version"),
        (lambda members: members.update({max(n for n in members if ".wav" in n): "x"}), "damaged"),
        (
            lambda members: members.update({"sittings.jsonl": members["sittings.jsonl"] * 2}),
            "twice",
        ),
        (lambda members: members.clear(), "lacks 'archive.json'"),
    ],
)
def test_a_bad_archive_is_refused_with_its_cause(app, laptop, tmp_path, change, message):
    Participant(app, new_study(app, tmp_path).path).finish()
    before = contents_of(laptop)
    with pytest.raises((EvalappError, MatcherError), match=message):
        load(laptop, rewritten(pack(app), change))
    assert contents_of(laptop) == before and not list(tmp_path.rglob("out.wav"))


JSON = st.sampled_from(
    [None, True, -1, 2**70, 1e300, "", "\0", "A", "../x", [], ["A"], {}, {"A": []}]
)


def mutated(value, data):
    """The JSON value with something else at one place in it."""
    keys = (
        list(value)
        if isinstance(value, dict)
        else range(len(value))
        if isinstance(value, list)
        else []
    )
    if not keys or data.draw(st.integers(0, 7)) == 7:
        return data.draw(JSON)
    key = data.draw(
        st.sampled_from(list(keys) + [k for k in ("answers", "plan", "content") if k in keys] * 5)
    )
    value[key] = mutated(value[key], data)
    return value


@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data(), member=st.sampled_from(["sittings.jsonl", "archive.json", None]))
def test_a_malformed_archive_loads_whole_or_not_at_all(app, laptop, tmp_path, data, member):
    if not (path := tmp_path / "archive.zip").exists():
        sounds = {"trials": 1, "stimuli": 2, "seconds": 0.05}
        Participant(
            app, new_study(app, tmp_path, part(), part("semantic"), sounds=sounds).path
        ).finish()
        pack(app)
    if member:
        path = rewritten(
            path,
            lambda all: all.update({member: json.dumps(mutated(json.loads(all[member]), data))}),
        )
    else:
        damaged = bytearray(path.read_bytes())
        damaged[-data.draw(st.integers(1, 2000))] ^= data.draw(st.integers(1, 255))
        (path := tmp_path / "changed.zip").write_bytes(damaged)
    before = contents_of(laptop)
    try:
        load(laptop, path)
    except (EvalappError, MatcherError):
        assert contents_of(laptop) == before
    else:
        with laptop.app_context():
            (study,) = catalogue.all_studies()
            study_results(study.name, simulated=True)
            assert len(stored(laptop, Sitting)) == 1
            catalogue.delete_study(study)
