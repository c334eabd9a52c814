"""A published supplement: what it holds, what it must not, and that it stands alone."""

import hashlib
import io
import json
import re
import shlex
import shutil
import zipfile
from urllib.parse import unquote

import numpy as np
import pytest
import soundfile
import tomlkit
from bs4 import BeautifulSoup
from click.testing import CliRunner
from PIL import Image
from sqlalchemy import update

from evalapp.cli import main
from evalapp.cli.publish import publish
from evalapp.reports import build_report
from evalapp.storage.tables import Recording, Sitting, db
from evalapp.studies.catalogue import load_study
from evalapp.studies.export import study_results
from evalapp.studies.links import study_path
from tests.evalapp.console.acting import Experimenter
from tests.support import Participant, make_set, part, stored

QUESTIONS = [
    {"name": "town", "label": "Where do you live?"},
    {"name": "age", "label": "Age", "type": "number"},
    {"name": "plays", "label": "Do you play?", "type": "choice", "options": ["often", "never"]},
]
TYPED = ["Llanfairpwll", "my neighbour’s oboe"]
REPLIED = ["7654321"]


def take_part(app, study, number):
    """The first listener declines to share their answers. The second swaps two sounds."""
    listener = Participant(app, study.path)
    while (page := listener.page)["kind"] != "closing":
        answer = listener.right_answer(page)
        if page["kind"] == "consent":
            answer = {"agreed": number > 0}
        elif page["kind"] == "questionnaire":
            answer = {"replies": [TYPED[0], int(REPLIED[0]), ["often", "never"][number % 2]]}
        elif page["kind"] == "ranking":
            order = answer["order"]
            answer = {"order": order[::-1] if number == 1 else order, "comment": TYPED[1]}
        reply = listener.submit(answer, page, response_seconds=2.5 if number else 9876.5)
        assert reply.status_code == 200, reply.text


@pytest.fixture
def study(app, tmp_path):
    pages = [
        {"kind": "consent", "name": "sharing", "text": "May we share them?", "required": False},
        {"kind": "questionnaire", "questions": QUESTIONS},
        part("ranking", comments="typed"),
        part("semantic", trials=["tone1"]),
    ]
    closing = {"finished_code": "PAYME42", "text": "Quote PAYME42. ![Scan me](voucher.png)"}
    Image.new("L", (4, 4)).save(tmp_path / "voucher.png")
    make_set(tmp_path / "set", 3, 3)
    settings = {"name": "study", "set_volume": False, "pages": pages, "closing": closing}
    (tmp_path / "study.toml").write_text(tomlkit.dumps(settings), "utf-8")
    with app.app_context():
        study = load_study(tmp_path / "study.toml")
        study.path = study_path(study)
    for number in range(6):
        take_part(app, study, number)
    with app.app_context():
        for n, sitting in enumerate(stored(app, Sitting)):
            private = {"identifier": f"prolific-{n}", "recruitment": {"session": "SESSION99"}}
            private |= {"excluded_by_rule": "failed 1 catch trial"} if n == 0 else {}  # later on
            private["excluded_by_hand"] = "Ms Okafor was unwell" if n == 5 else None
            db.session.execute(update(Sitting).filter_by(id=sitting.id).values(private))
            db.session.add(
                Recording(
                    sitting_id=sitting.id, position=2, media_type="audio/webm", audio=b"VOICE"
                )
            )
        db.session.commit()
    return study


def published(tmp_path, *options):
    arguments = ["study", "--data", tmp_path / "data", "--out", tmp_path / "out", *options]
    done = CliRunner().invoke(publish, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return tmp_path / "out"


def everything_in(folder):
    return b"".join(
        bytes(path).removeprefix(bytes(folder)) + path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    )


def figures_again(folder, monkeypatch):
    """By the README's own command."""
    (command,) = re.findall(r"```sh\nevalapp (.*)\n", (folder / "README.md").read_text("utf-8"))
    monkeypatch.chdir(folder)
    done = CliRunner().invoke(main, [*shlex.split(command), "--only", "report.json"])
    assert done.exit_code == 0, done.output
    return json.loads((folder / "again/report.json").read_bytes())


def test_it_holds_nothing_private_and_gives_its_figures_again(app, study, tmp_path, monkeypatch):
    out = published(tmp_path, "--author", "A <b>& B", "--compare", "algorithm1", "algorithm2")
    secrets = [
        *TYPED,
        *REPLIED,
        "prolific-",
        "SESSION99",
        "Okafor",
        "VOICE",
        "PAYME42",
        "voucher",
        "9876.5",
        str(tmp_path),
    ]
    for sitting in stored(app, Sitting):
        secrets += [sitting.id, sitting.key, sitting.withdrawal_code, sitting.participant]
        secrets.append(f"{sitting.started_at:%H:%M:%S}")
    content = everything_in(out)
    assert [secret for secret in secrets if secret.encode() in content] == []
    for line in (out / "SHA256SUMS").read_text("utf-8").splitlines():
        assert hashlib.sha256((out / line[66:]).read_bytes()).hexdigest() == line[:64]

    with app.app_context():
        private = build_report(study_results("study")).values["parts"][0]
    assert "did not consent to 'sharing'" in private["excluded"].values()
    assert private["exclusion_effect"]["with_everyone"] == pytest.approx(3 / 5)  # and not them
    values = json.loads((out / "report/report.json").read_bytes())
    assert values["parts"][0]["mean_rho"] == private["mean_rho"] == 0.5
    assert values["parts"][0]["mean_rho_ci"] == pytest.approx(private["mean_rho_ci"])
    assert sorted(values["participants"]["excluded"].values()) == [
        "declined a consent",
        "excluded by the experimenter",
    ]
    assert "sampled at 44.1 kHz" in values["methods"]

    page = BeautifulSoup((out / "index.html").read_text("utf-8"), "html.parser")
    assert page.select_one(".authors").text == "A <b>& B"
    assert len(page.select("audio")) == 4 * 3 + 4
    for link in page.select("[src], a:not([href^='#'])"):
        assert (out / unquote(link.get("src") or link["href"])).is_file()
    assert "1.50 (1.00 to 3.00), n = 4" in page.select(".sound")[1].text

    alone = shutil.copytree(out, tmp_path / "elsewhere/copy")
    assert figures_again(alone, monkeypatch) == values
    with app.app_context():
        text = (alone / "study.toml").read_text("utf-8").replace('"study"', '"again"')
        (alone / "study.toml").write_text(text, "utf-8")
        assert load_study(alone / "study.toml").name == "again"

    sound, _ = soundfile.read(out / "stimuli/ranking/tone1/match1.wav")
    given, _ = soundfile.read(tmp_path / "set/tone1/1.wav")
    rise = np.sin(np.pi / 2 * np.arange(220) / 220.5) ** 2
    np.testing.assert_allclose(sound[:220], given[:220] * rise, atol=1e-4)
    np.testing.assert_allclose(sound[::-1][:220], given[::-1][:220] * rise, atol=1e-4)
    np.testing.assert_allclose(sound[221:-221], given[221:-221], atol=1e-4)


def test_replies_and_free_text_are_added_apart(app, study, tmp_path, monkeypatch):
    out = published(tmp_path, "--questionnaire", "--by", "plays")
    content = everything_in(out)
    assert [text.encode() in content for text in TYPED + REPLIED] == [False, False, True]
    groups = json.loads((out / "report/report.json").read_bytes())["parts"][0]["groups"]
    assert [(g["group"], g["value"]) for g in groups["figures"][:2]] == [("never", 0), ("often", 1)]
    assert (
        figures_again(shutil.copytree(out, tmp_path / "copy"), monkeypatch)["parts"][0]["groups"]
        == groups
    )
    content = everything_in(published(tmp_path, "--questionnaire", "--free-text"))
    assert all(text.encode() in content for text in TYPED + REPLIED)
    for name in ("notes.txt", "README.md"):  # added, and edited
        (out / name).write_text("mine")
        with pytest.raises(Exception, match="already exists"):
            published(tmp_path)
        (out / name).rename(tmp_path / name)
    with pytest.raises(Exception, match="only by replies that it holds"):
        published(tmp_path, "--by", "plays")


def test_the_consoles_buttons_take_the_ticks_as_they_stand(app, study):
    admin = Experimenter(app, "admin")

    def download(label, **changes):
        page = admin.visit(study, "/report").press(label, changes).wait()
        return zipfile.ZipFile(io.BytesIO(page.follow("Download").response.data))

    tables = download("CSV tables", recordings="on", identifiers="on")
    assert [tables.read(n) for n in tables.namelist() if n.startswith("recordings/")] == [
        b"VOICE"
    ] * 6
    assert b"prolific-1" in tables.read("participants.csv")
    supplement = download(
        "Download the supplement", authors="One\nTwo", recordings="on", identifiers="on"
    )
    assert b"One and Two" in supplement.read("study-supplement/index.html")
    assert not any(re.search(b"VOICE|prolific-", supplement.read(n)) for n in supplement.namelist())
    assert "by=plays" in admin.visit(study, "/report").press("Apply", {"by": "plays"}).path
