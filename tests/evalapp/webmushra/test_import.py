import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from PIL import Image

from evalapp.cli import main
from evalapp.errors import EvalappError
from evalapp.sittings.plans import make_plan
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Sitting
from evalapp.studies import catalogue
from evalapp.studies.definition import read_definition
from evalapp.studies.links import study_path
from evalapp.studies.media import MARKDOWN, included
from evalapp.webmushra import import_webmushra
from evalapp.webmushra.markup import to_markdown
from evalapp.webmushra.outline import Outline
from evalapp.webmushra.reading import read_config
from matcher import read_manifest
from tests.support import Participant, stored

LEVELS = {"ref": 0.08, "a": 0.04, "b": 0.02, "with space": 0.01}
TRIAL = {
    "type": "mushra",
    "reference": "configs/audio/ref.wav",
    "stimuli": {"a": "configs/audio/a.wav"},
}


@pytest.fixture(scope="module")
def configs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("webMUSHRA") / "configs"
    (folder / "audio").mkdir(parents=True)
    for name, level in LEVELS.items():
        tone = level * np.sin(np.arange(12_000) / 10)
        soundfile.write(folder / f"audio/{name}.wav", tone, 48_000)
    (folder / "audio/damaged.wav").write_text("no sound")
    shutil.copy(Path(__file__).with_name("everything.yaml"), folder)
    return folder


@pytest.fixture(scope="module")
def everything(configs):
    return import_webmushra(configs / "everything.yaml", configs.parent / "study")


def write(path, *pages):
    path.parent.mkdir(exist_ok=True)
    path.write_text("pages:\n" + "".join(f"  - {json.dumps(page)}\n" for page in pages))
    return path


def test_every_type_of_page_keeps_its_settings(everything):
    study = read_definition(everything.path)
    steps = study.steps
    assert study == everything.definition
    assert (study.name, study.title, study.language) == ("codec-test-1", "Codecs & more", "de")
    assert steps["welcome"].text == (
        "### Please note: it's **loud**\n\n2 \\* 3\n\n* First: [read](https://example.org/a)"
    )
    assert steps["consent"].required and steps["volume"].text == "Adjust it."
    item = steps["item"]
    assert (item.anchor35, item.anchor70, item.waveform, item.looping) == (True, False, True, True)
    assert (item.trials, item.report_as, item.practice) == (["item", "item-2"], "mushra", 0)
    assert steps["training"].practice_trials == ["training"]
    assert item.playback.keep_position and not steps["small"].playback.keep_position
    assert (steps["same"].kind, steps["same"].x) == ("abx", "reference")
    assert steps["same"].undecided == "I don't know"
    assert steps["several"].together and steps["several"].minimum_listening == 0.2
    assert [scale.labels for scale in steps["single"].scales] == [["Bad", "Good"], ["No", "Yes"]]
    assert steps["several"].report_as != steps["single"].report_as  # their scales differ
    assert [(q.type, q.label, q.optional, q.minimum) for q in steps["finish"].questions] == [
        ("text", "Email", False, None),
        ("number", "Age", True, 18),
        ("choice", "Ears: trained?", False, None),
        ("long_text", "Notes", True, None),
    ]
    assert study.closing.text == "Goodbye."


def test_conditions_keep_their_names_and_sounds_their_samples(everything, configs):
    folder = everything.path.parent / "mushra"
    trial = read_manifest(folder).trials[0]
    assert [(s.name, s.condition) for s in trial.stimuli] == [(n, n) for n in ("no", "007", "1.10")]
    for file, source in zip(trial.files, ["ref", "a", "a", "with space"], strict=True):
        given, rate = soundfile.read(configs / f"audio/{source}.wav")
        np.testing.assert_array_equal(soundfile.read(folder / file)[0], given)
        assert soundfile.info(folder / file).samplerate == rate


@pytest.mark.parametrize(
    "words",
    [
        "`remoteService` is never called",
        "`showButtonPreviousPage`",
        "page 'welcome': <img> elements",
        "page 'volume': the volume",
        "page 'item-2': renamed",
        "page 'small': the condition 'reference' is renamed 'reference-2'",
        "page 'room': LEFT OUT, since pages of type `spatial`",
        "pages 'several', 'single': a scale's images",
        "page 'single': `colour` is not carried over",
        "page 'single': ratings are stored as 1 to 2, for no, yes",
        "page 'finish': question 'age': `default`",
        "page 'finish': `showResults`",
    ],
)
def test_what_is_not_carried_over_is_listed(everything, words):
    assert sum(note.startswith(words) for note in everything.notes) == 1


def any_answer(page):
    slots = sorted(page["sounds"].keys() - {"target"})
    scales = page["view"].get("scales", [])
    return {
        "mushra": {"ratings": dict.fromkeys(slots, 100)},
        "bs1116": {"ratings": dict.fromkeys(slots, 5)},
        "abx": {"choice": None},
        "category": {"ratings": dict.fromkeys(slots, [1] * len(scales))},
        "questionnaire": {"replies": ["a@example.org", 18, "No", ""]},
    }.get(page["kind"])


def test_the_study_runs_with_its_random_groups(everything, app):
    with app.app_context():
        study = catalogue.load_study(everything.path)
        path, contents = study_path(study), catalogue.contents(study)
    participant = Participant(app, path)
    while (page := participant.page)["kind"] != "closing":
        assert participant.submit(any_answer(page), page).status_code == 200
    assert stored(app, Sitting)[0].state == "finished"

    orders = [[p.trial or p.step for p in make_plan(contents, slot)] for slot in range(16)]
    together = ("generic", "small", "small", "same")
    items = [("item", "item-2"), ("item-2", "item")]
    assert {tuple(order[4:10]) for order in orders} == {
        *(pair + together for pair in items),
        *(together + pair for pair in items),
    }
    assert {(*order[:4], order[10], *order[13:]) for order in orders} == {
        ("welcome", "consent", "volume", "training", "several", "finish")
    }


def shape(entries):
    return [
        (entry.get("shuffle", False), shape(entry["pages"]))
        if entry["kind"] == "block"
        else " ".join(entry["trials"])
        for entry in entries
    ]


A, B, C = (TRIAL | {"id": name} for name in "abc")
TWO_PAIRS = {"type": "bs1116", "stimuli": dict.fromkeys("xy", "configs/audio/a.wav")}


@pytest.mark.parametrize(
    ("pages", "expected"),
    [
        ([A, B, C], ["a b c"]),
        ([A, B | {"content": "Other words"}, C], ["a", "b", "c"]),
        ([A, ["random", B, C]], ["a", "b c"]),
        ([["random", A, [B, C]]], [(True, ["a", "b c"])]),
        (["random", A, B, C | {"name": "Other"}], [(True, ["a", "b", "c"])]),
        ([["random", A | TWO_PAIRS, B | TWO_PAIRS]], [(True, ["a", "b"])]),
        ([[[["random", A]]], [], ["random"]], ["a"]),
    ],
)
def test_pages_merge_only_where_a_participant_would_meet_the_same_orders(
    configs, tmp_path, pages, expected
):
    config = read_config(write(tmp_path / "c.yaml", *pages))
    assert shape(Outline(config["pages"], configs.parent).entries) == expected


def with_sound(address):
    return TRIAL | {"stimuli": {"a": address}}


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (with_sound("configs/none.wav"), r"bad\.yaml, line 3: page 'mushra': there is no file"),
        (with_sound("configs/audio/damaged.wav"), r"damaged\.wav: damaged"),
        (with_sound("../a.wav"), "is outside"),
        (with_sound("https://example.invalid/a.wav"), "is not fetched"),
        (TRIAL | {"reference": None}, "line 3: page 'mushra': reference: is required"),
        (TRIAL | {"randomize": "often"}, "randomize: should be true or false"),
        (TRIAL | {"name": "x" * 501}, "line 3: page 'mushra': title: "),
        (TRIAL | {"stimuli": dict.fromkeys(range(26), "a.wav")}, "27 sounds"),
        ({"type": "spatial"}, r"no listening test to import\n.*`spatial`"),
        ({"id": "untyped"}, "line 3: type: is required"),
        ([TRIAL, "random"], "'random' is no page"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(configs, tmp_path, page, message):
    config = write(configs / "bad.yaml", {"type": "generic"}, page)
    result = CliRunner().invoke(main, ["import-webmushra", str(config), "--out", tmp_path / "out"])
    assert result.exit_code == 1 and isinstance(result.exception, SystemExit)
    assert re.search(message, result.stderr), result.stderr
    assert not list(tmp_path.iterdir())


def test_paths_start_above_configs_or_at_the_root_given(configs, tmp_path):
    many = TRIAL | {"stimuli": dict.fromkeys(range(12), "configs/audio/a.wav")}
    nested = import_webmushra(write(configs / "old/c.yaml", many), tmp_path / "nested")
    assert not nested.definition.parts["mushra"].strict and not nested.notes
    elsewhere, out = write(tmp_path / "c.yaml", TRIAL), tmp_path / "out"
    with pytest.raises(EvalappError, match="--root"):
        import_webmushra(elsewhere, out)
    command = ["import-webmushra", str(elsewhere), "--out", out, "--root", configs.parent]
    assert f"evalapp study create {out / 'study.toml'}" in CliRunner().invoke(main, command).stdout
    assert "already exists" in CliRunner().invoke(main, command).stderr


def test_a_subset_of_sounds_keeps_its_trials_apart_from_a_repeated_id(configs, tmp_path):
    page = {
        "type": "likert_single_stimulus",
        "id": "x",
        "stimuli": {"1": "configs/audio/a.wav", "2": "configs/audio/b.wav"},
        "response": [{"value": 1}, {"value": 2}],
    }
    config = write(configs / "subset.yaml", page | {"maxStimuli": 1}, page)
    parts = import_webmushra(config, tmp_path / "out").definition.parts.values()
    sizes = {t.name: len(t.stimuli) for t in read_manifest(tmp_path / "out/category").trials}
    assert [[sizes[name] for name in part.trials] for part in parts] == [[1, 1], [2]]


def test_changes_to_sounds_are_listed(configs, tmp_path):
    soundfile.write(configs / "slow.wav", 0.1 * np.sin(np.arange(4_000)), 16_000)
    config = write(configs / "rates.yaml", with_sound("configs/slow.wav"))
    notes = import_webmushra(config, tmp_path / "out").notes
    assert notes == ["the sounds of mushra/: resampled configs/slow.wav from 16000 Hz"]


def imported(configs, tmp_path, *pages):
    return import_webmushra(write(configs / "pages.yaml", *pages), tmp_path / "out")


def pools(study):
    return [part.report_as for part in study.definition.parts.values() for _ in part.trials]


def test_pages_are_pooled_by_what_they_ask(configs, tmp_path):
    texts = [
        "Item 1 of 2. How clear is it?",
        "<b>Last one!</b> How clear is it?",
        "How loud is it?",
    ]
    study = imported(configs, tmp_path, *(TRIAL | {"content": text} for text in texts))
    assert pools(study) == ["mushra", "mushra", "mushra-2"]


def test_the_same_sounds_under_another_title_are_another_question(configs, tmp_path):
    other = with_sound("configs/audio/b.wav")
    pages = [page | {"name": name} for name in ("Clarity", "Warmth") for page in (TRIAL, other)]
    assert pools(imported(configs, tmp_path, *pages)) == ["mushra"] * 2 + ["mushra-2"] * 2


def test_pages_that_are_all_called_examples_are_scored(configs, tmp_path):
    study = imported(configs, tmp_path, *(TRIAL | {"name": f"Example {n}"} for n in (1, 2)))
    assert not any(part.practice_trials for part in study.definition.parts.values())


def test_a_fixed_order_ends_with_the_hidden_reference(configs, tmp_path, app):
    finish = {"type": "finish", "name": "All done", "content": "Bye"}
    study = imported(configs, tmp_path, TRIAL | {"randomize": False}, finish)
    assert study.definition.closing.text == "## All done\n\nBye"
    with app.app_context():
        page = make_plan(catalogue.contents(catalogue.load_study(study.path)), 0)[-1]
    assert [sound.name for sound in page.sounds] == ["a", "reference"]


def test_pictures_and_sounds_in_a_text_come_across(configs, tmp_path):
    Image.new("RGB", (4, 4)).save(configs / "my figure.png")
    html = '<img src="configs/my%20figure.png" alt="A [plot]">'
    html += '<audio><source src="configs/audio/a.wav">'
    study = imported(configs, tmp_path, {"type": "generic", "content": html}, TRIAL)
    found = included(study.definition.steps["generic"].text)
    assert found == (("media/my-figure.png", "A [plot]"), ("media/a.wav", "a"))
    assert all((study.path.parent / each.path).is_file() for each in found)


@pytest.mark.parametrize(
    ("html", "shown"),
    [
        ("<b>Note:</b>Use", "<p><strong>Note</strong>:Use</p>"),
        ("a<i>(b)</i>c<b>d</b><b>e</b>", "<p>a(<em>b</em>)c<strong>de</strong></p>"),
        ("<b><p>a</p><p>b</p></b>", "<p><strong>a</strong></p><p><strong>b</strong></p>"),
        (
            "<s>old</s> m<sup>2</sup> H<sub>2</sub>O e<sup>kx</sup>",
            "<p><s>old</s> m² H₂O e^(kx)</p>",
        ),
        ("a<center>b</center>c", "<p>a</p><p>b</p><p>c</p>"),
        ('a<span style="display: none">b</span><p hidden>c</p><!-- d -->', "<p>a</p>"),
    ],
)
def test_html_looks_the_same_as_markdown(html, shown):
    assert MARKDOWN.render(to_markdown(html)[0]).replace("\n", "") == shown


def test_the_small_cases(shared, tmp_path):
    def case(name):
        return import_webmushra(shared / "cases/configs" / name / "configs/t.yaml", tmp_path / name)

    assert pools(case("two-questions-pooled")) == ["mushra"] * 2 + ["mushra-2"] * 2
    parts = case("example-page-pooled").definition.parts.values()
    assert [part.practice_trials for part in parts] == [["trial1"], []]
    listening = case("one-point-scale").definition.steps["listen"]
    assert (listening.kind, len(included(listening.text))) == ("text", 2)
    assert case("colon-in-other-key").notes == ["page 'm': `title` is not carried over"]
    assert "LEFT OUT" in case("unknown-page-stops-all").notes[0]


def test_pages_are_heard_as_far_apart_as_their_files_are(shared, tmp_path, app):
    configs = shared / "cases/configs/levels-changed/configs"
    with app.app_context():
        study = catalogue.load_study(import_webmushra(configs / "t.yaml", tmp_path / "out").path)
        pages = [page for page in make_plan(catalogue.contents(study), 0) if page.role]
        heard = [data_folder().sounds / page.sounds[0].file for page in pages]

    def gap(loud, soft):
        return 20 * np.log10(soundfile.read(loud)[0].std() / soundfile.read(soft)[0].std())

    assert gap(*heard) == pytest.approx(gap(configs / "loud.wav", configs / "soft.wav"), abs=0.05)
