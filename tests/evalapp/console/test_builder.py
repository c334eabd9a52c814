import tomllib
from typing import Literal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from werkzeug.datastructures import MultiDict

from evalapp.console import accounts, pilots, sets
from evalapp.console.pages.forms import Form
from evalapp.console.pages.starters import STARTERS
from evalapp.storage.tables import Job, Member, Sitting, Study
from evalapp.studies import catalogue, withdrawal
from evalapp.studies.definition import STEPS, TASKS, Definition
from matcher.common.settings import Settings
from tests.evalapp.console.acting import Experimenter, values_of, work
from tests.servers import on_both_databases
from tests.support import Participant, make_set, new_study, part, stored

NEW = "/console/studies/new/design?set=tones"
SCALE = {"name": "s", "labels": ["Bad", "", "Good"], "good": "high"}
QUESTION = {
    "name": "q",
    "label": "<b> & é",
    "type": "choice",
    "options": ["a, b", "c"],
    "screen_out": ["c"],
}
ELABORATE = [
    {"kind": "consent", "required": False, "text": "\nOne\n\n  two </textarea>\n"},
    {"kind": "questionnaire", "questions": [QUESTION]},
    {"kind": "block", "shuffle": True, "pages": [part(kind) for kind in TASKS]},
    part("semantic", name="mine", scales=[SCALE], playback={"loop": True}, minimum_listening=0.1),
]


def definition_of(app, name):
    with app.app_context():
        return catalogue.contents(catalogue.find_study(name)).definition


def as_toml(admin):
    return admin.press("Edit as study.toml").page.select_one("#toml").text


@pytest.mark.parametrize("template", STARTERS)
def test_every_template_saves_as_it_is(app, admin, tones, template):
    admin.open("/console/studies/new").press("Continue", {"template": template}).press("Save study")
    assert "Not open yet" in admin.text
    assert {task.stimuli for task in definition_of(app, "tones").parts.values()} == {"tones"}
    assert [(each.account_id, each.role) for each in stored(app, Member)] == [(admin.id, "owner")]


def test_form_and_file_convert_without_changing_anything(app, admin, tmp_path):
    study = new_study(app, tmp_path, *ELABORATE, quota=3, exclude={"retest_below": -0.25})
    before = definition_of(app, "study")
    Participant(app, study.path, simulated="1")
    assert tomllib.loads(as_toml(admin.visit(study, "/design"))) == tomllib.loads(before.to_toml())
    assert "is saved" in admin.press("Edit as a form").press("Save study").text
    assert definition_of(app, "study") == before
    assert len(stored(app, Sitting)) == 1  # a change of meaning would have deleted it


def test_every_setting_of_every_kind_has_a_control(admin, tones):
    admin.open(NEW)
    for index, (kind, step) in enumerate(STEPS.items(), 1):
        admin.press("Add page", {"kind pages": kind, "groups": "a\nb"})
        for key in step.model_fields.keys() - {"kind"}:
            assert admin.page.find(id=f"f-pages.{index}.{key}"), (kind, key)
    assert all(
        admin.page.find(id=f"f-{key}") for key in Definition.model_fields.keys() - {"format"}
    )


def test_a_setting_of_a_new_shape_needs_no_new_code():
    class Novel(Settings):
        weights: dict[str, float] = {}
        frames: int | Literal["all"] = 1
        bands: list[int] = []
        sides: list[Literal[1, 2]] = []

    typed = MultiDict(
        {"weights": '{"a": 2}', "frames": "all", "bands": "3\r\n4\r\n", "sides": ["2"]}
    )
    assert Novel(**Form(Novel).read(typed)) == Novel(
        weights={"a": 2}, frames="all", bands=[3, 4], sides=[2]
    )


def test_pages_are_added_moved_nested_and_removed(admin, tones):
    admin.open(NEW).press("Add page", {"kind pages": "block"}).press("Move Block 2 up")
    admin.press("Move Similarity ranking 2 into the block above", {"pages.1.repeats": "1"})
    admin.press("Add page", {"kind pages.0.pages": "text"}).press("Move Text 1.2 out of its block")
    ranking = {"kind": "ranking", "stimuli": "tones", "repeats": 1}
    assert tomllib.loads(as_toml(admin))["pages"] == [
        {"kind": "block", "pages": [ranking]},
        {"kind": "text"},
    ]
    assert (
        len(tomllib.loads(as_toml(admin.press("Edit as a form").press("Remove Text 2")))["pages"])
        == 1
    )


def test_mistakes_are_shown_at_their_fields_and_what_was_typed_is_kept(app, admin, tones):
    admin.open(NEW).press("Save study", {"quota": "many", "pages.0.repeats": "-1", "title": "Kept"})
    assert admin.status == 400 and not stored(app, Study)
    assert {each["name"] for each in admin.page.select("[aria-invalid]")} == {
        "quota",
        "pages.0.repeats",
    }
    assert values_of(admin.page.select_one(".builder"))["title"] == "Kept"
    admin.press("Remove Similarity ranking 1").press("Save study", {"name": "a b", "quota": ""})
    name, pages = (" ".join(each.text.split()) for each in admin.page.select(".note.error li"))
    assert name.startswith("Name: may hold only letters") and pages == "Pages: cannot be empty"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            'stimuli = "tonse"',
            "Line 4 : pages[1].stimuli : there is no finished stimulus set 'tonse'; did you",
        ),
        (
            'stimuli = "tones"\nrepeets = 1',
            "Line 5 : pages[1].repeets : unknown setting; did you mean 'repeats'?",
        ),
        ("stimuli = tones", "Line 4 : not valid TOML"),
    ],
)
def test_mistakes_in_the_file_are_shown_by_line(admin, tones, line, message):
    text = f'name = "s"\n[[pages]]\nkind = "ranking"\n{line}\n'
    as_toml(admin.open(NEW))
    assert message in admin.press("Save study", {"toml": text}).text
    assert line in admin.page.select_one("#toml").text


def test_stimuli_is_never_a_path_or_someone_elses_set(app, admin, tones, tmp_path):
    outsider = Experimenter(app, "outsider")
    for stimuli in ("tones", str(make_set(tmp_path / "outside")), f"../sets/{tones.id}", tones.id):
        assert (
            "no finished stimulus set"
            in outsider.open(NEW).press("Save study", {"pages.0.stimuli": stimuli}).text
        )
    assert not stored(app, Study)


@on_both_databases
def test_real_answers_freeze_all_but_the_free_settings(app, admin, tmp_path):
    study = new_study(app, tmp_path, part(repeats=1), welcome="Hello")
    opened_early = (
        Experimenter(app, "colleague").given(study, "experimenter").visit(study, "/design")
    )
    Participant(app, study.path).submit()
    assert (
        "has real answers" in opened_early.press("Save study", {"exclude.failed_catches": "2"}).text
    )
    admin.visit(study, "/design").press("Save study", {"quota": "9"})
    saved = definition_of(app, "study")
    assert (saved.quota, saved.welcome, saved.pages[0].repeats) == (9, "Hello", 1)
    admin.visit(study, "/design").press("Duplicate to change it").press(
        "Save study", {"welcome": "New"}
    )
    assert definition_of(app, "study-copy").welcome == "New"


def test_a_save_does_not_silently_replace_a_colleagues(app, admin, tmp_path):
    study = new_study(app, tmp_path)
    colleague = Experimenter(app, "colleague").given(study, "experimenter").visit(study, "/design")
    admin.visit(study, "/design").press("Save study", {"title": "The admin's"})
    assert "saved elsewhere" in colleague.press("Save study", {"title": "Colleague's"}).text
    assert definition_of(app, "study").title == "The admin's"
    assert "is saved" in colleague.press("Save study").text


ODD = st.text(max_size=12) | st.sampled_from(
    ["1e999", "nan", "-1", "9" * 5000, "[" * 3000, "block", "1" * 30]
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_malformed_forms_and_files_are_refused_whole(app, admin, tones, data):
    if not hasattr(admin, "form"):
        admin.form = values_of(admin.open(NEW + "&template=prolific").page.select_one(".builder"))
        admin.toml = as_toml(admin)
    form, before = admin.form.copy(), len(stored(app, Study))
    if data.draw(st.booleans()):
        for key, value in data.draw(
            st.dictionaries(st.sampled_from(list(form)[1:]), ODD, max_size=3)
        ).items():
            form[key] = value
        verb = data.draw(st.sampled_from(["add", "up", "down", "in", "out", "remove"]))
        form["action"] = data.draw(
            st.sampled_from(
                [
                    "save",
                    "switch",
                    *(
                        f"{verb} {key}"
                        for key in ("pages", "pages.0", "pages.3.questions.0", "pages.9", "x")
                    ),
                ]
            )
        )
    else:
        start = data.draw(st.integers(0, len(admin.toml)))
        form["toml"] = (
            admin.toml[:start] + data.draw(ODD) + admin.toml[start + data.draw(st.integers(0, 9)) :]
        )
    status = admin.client.post(NEW, data=form).status_code
    assert status in (200, 303, 400)
    work(app)
    is_saved = status == 303 and stored(app, Job)[-1].state == "done"
    assert len(stored(app, Study)) == len(stored(app, Member)) == before + is_saved
    assert not any("went wrong" in job.note for job in stored(app, Job))


def sounds_of(app, name="tones"):
    with app.app_context():
        return catalogue.contents(catalogue.find_study(name)).materials.heard()


def remake(app, tmp_path, owner=None):
    with app.app_context():
        if owner is None:
            sets.delete_set(sets.find_set("tones"))
        folder = make_set(tmp_path / "again", stimuli=2, level=0.03)
        sets.add_set(folder, name="tones", owner=owner and accounts.find_account(owner))


def test_a_draft_takes_up_a_set_that_was_remade_and_says_so(app, admin, tones, tmp_path):
    assert "may not be the one" not in admin.open(NEW).press("Save study").follow("Design").text
    before = sounds_of(app)
    remake(app, tmp_path)
    assert "“tones” may not be the one that this study copied" in admin.follow("Design").text
    assert "It now plays your set “tones” as it is today" in admin.press("Save study").text
    assert len(sounds_of(app)) == 6 and not sounds_of(app) & before
    assert not before & {file.name for file in app.config["DATA_FOLDER"].sounds.iterdir()}
    assert "may not be the one" not in admin.follow("Design").text


def test_a_colleagues_set_of_the_same_name_is_not_taken_unasked(app, admin, tones, tmp_path):
    admin.open(NEW).press("Save study")
    study, before = stored(app, Study)[0], sounds_of(app)
    colleague = Experimenter(app, "colleague").given(study, "experimenter")
    remake(app, tmp_path, "colleague")
    colleague.visit(study, "/design").press("Save study", {"pages.0.repeats": "1"})
    assert "The study is saved" in colleague.text and sounds_of(app) == before


def test_what_is_removed_can_be_put_back_in_turn(app, admin, tmp_path):
    study = new_study(app, tmp_path, *ELABORATE, sounds={"stimuli": 3})
    before = as_toml(admin.visit(study, "/design"))
    admin.visit(study, "/design").press("Remove Question 2.1").press("Remove Consent 1")
    assert "Removed Block 2" in admin.press("Remove Block 2").text
    admin.press("Undo", {"title": "Typed meanwhile"}).press("Undo").press("Undo")
    assert "Undo" not in admin.text
    assert tomllib.loads(as_toml(admin)) == tomllib.loads(before) | {"title": "Typed meanwhile"}


def test_a_design_that_the_worker_refuses_comes_back_whole(app, admin, tones):
    admin.open(NEW).press("Save study", {"title": "Hours of work", "pages.0.repeats": "9"})
    assert "cannot repeat 9" in admin.text and not stored(app, Study)
    admin.press("Save study", {"pages.0.repeats": "1"})
    assert definition_of(app, "tones").title == "Hours of work"


def test_a_new_quota_needs_no_worker(app, admin, tmp_path):
    admin.visit(new_study(app, tmp_path), "/design").press("Save study", {"quota": "7"})
    assert definition_of(app, "study").quota == 7 and not stored(app, Job)


@pytest.mark.parametrize(
    ("typed", "good"),
    [
        ({"low": "Dull", "high": "Bright"}, None),
        ({"high": "Fine", "good": "high"}, "high"),
        ({"points": "9"}, "low"),
    ],
)
def test_a_retyped_scale_forgets_its_good_end(app, admin, tmp_path, typed, good):
    admin.visit(new_study(app, tmp_path, part("semantic")), "/design")
    admin.press("Save study", {f"pages.0.scales.0.{key}": text for key, text in typed.items()})
    assert definition_of(app, "study").parts["semantic"].scales[0].good == good


def test_a_new_design_stops_the_pilot_of_the_old(app, admin, tmp_path):
    study = new_study(app, tmp_path)
    with app.app_context():
        pilots.start_pilot(catalogue.find_study("study"), 2)
    admin.visit(study, "/design").press("Save study", {"welcome": "Hello"})
    assert "The pilot of the old design is stopped" in admin.text
    assert not admin.wait().page.select(".note.error") and not stored(app, Sitting)


def test_a_page_offers_the_studys_groups_as_ticks(app, admin, tmp_path):
    admin.visit(new_study(app, tmp_path), "/design")
    assert not admin.page.select("[name='pages.0.groups']")
    admin.press("Offer these groups on each page", {"groups": "young\nold"})
    assert len(admin.page.select("[name='pages.0.groups']")) == 2
    admin.press("Add page", {"kind pages": "text"})
    assert [tick["value"] for tick in admin.page.select("[name='pages.1.groups']")] == [
        "young",
        "old",
    ]
    admin.press("Save study", {"pages.1.groups": "old", "pages.1.text": "Welcome back."})
    assert definition_of(app, "study").steps["text"].groups == ["old"]


def test_a_save_that_fails_after_its_page_was_left_is_not_lost(app, admin, tones):
    form = values_of(admin.open(NEW).page.select_one(".builder"))
    form["title"], form["pages.0.repeats"] = "Hours of work", "9"
    admin.client.post(NEW, data=form)
    assert "is being saved" in admin.open("/console").text
    assert "could not be saved" in admin.wait().text
    assert admin.follow("Go back to it").page.select_one("#f-title")["value"] == "Hours of work"
    assert "A design that you sent" not in admin.open("/console").text


def test_a_new_title_changes_nothing_else_in_a_frozen_study(app, admin, tmp_path):
    study = new_study(app, tmp_path, {"kind": "text"}, part("abx"), playback={"hold": True})
    Participant(app, study.path).submit()
    before = definition_of(app, "study").model_dump()
    admin.visit(study, "/design").press("Save study", {"title": "New"})
    assert definition_of(app, "study").model_dump() == before | {"title": "New"}


def test_a_page_opened_while_frozen_keeps_the_design_once_everyone_has_withdrawn(
    app, admin, tmp_path
):
    study = new_study(app, tmp_path, part(repeats=1), welcome="Hello")
    Participant(app, study.path).submit()
    admin.visit(study, "/design")
    before = definition_of(app, "study").model_dump()
    with app.app_context():
        withdrawal.withdraw(stored(app, Sitting)[0])
    admin.press("Save study", {"quota": "4"})
    assert definition_of(app, "study").model_dump() == before | {"quota": 4}
