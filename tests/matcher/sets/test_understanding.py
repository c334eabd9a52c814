"""What an import makes of files as people really lay them out."""

import io
import shutil
import sys
import unicodedata
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import matcher
from matcher import MatcherError, plan_import
from matcher.cli import main
from matcher.sets.importing.inventory import Inventory
from matcher.sets.importing.plan import ImportOptions
from matcher.sets.importing.understanding import understand
from tests.matcher.sets.plain import note


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def wav(pitch=440):
    matcher.write_sound(file := io.BytesIO(), note(pitch, seconds=0.05))
    return file.getvalue()


def sounds(names):
    return {name: wav(300 + 7 * n) for n, name in enumerate(names.split())}


def folder(path, files):
    for name, content in files.items():
        Path(path, name).parent.mkdir(parents=True, exist_ok=True)
        Path(path, name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(path)


def zipped(path, files, encoding=None):
    """With an `encoding`, names are written in it with no flag to say so."""

    class Entry(zipfile.ZipInfo):
        def _encodeFilenameFlags(self):
            return self.filename.encode(encoding), self.flag_bits

    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(Entry(name) if encoding else name, content)
    return Path(path)


def outline(plan):
    """Each trial's target, or None, and then its conditions."""
    return {
        t.name: [t.target and plan.names[t.target], *(s.condition for s in t.sounds)]
        for t in plan.trials
    }


@pytest.mark.parametrize(
    ("pattern", "target", "layout"),
    [
        ("{t}/{c}.wav", "Reference", "trial/condition"),
        ("{t}/{t}_{c}.wav", "reference", "trial/condition"),
        ("{t}/{c} - {t}.WAV", "ref", "trial/condition"),
        ("{c}/{t}.wav", "references", "condition/trial"),
        ("{c}/{t}_{c}.wav", "target", "condition/trial"),
        ("{c}/{t}_{c}_v2.wav", "target", "condition/trial"),
        ("{t}_{c}.wav", "reference", "trial_condition"),
        ("{c}-{t}.wav", "REF", "condition_trial"),
    ],
)
def test_every_layout_gives_the_same_trials(pattern, target, layout):
    trials, conditions = ["alto_flute", "oboe"], ["aac", "opus_64"]
    names = [pattern.format(t=t, c=c) for t in trials for c in [target, *conditions]]
    plan = plan_import(folder("in", dict.fromkeys(names, wav())))
    assert outline(plan) == {t: [pattern.format(t=t, c=target), *conditions] for t in trials}
    assert (plan.layout, plan.guesses, plan.notes) == (layout, [], [])


def test_systems_may_come_apart_and_have_subfolders_and_tags():
    folder("a/reference", sounds("p1/01.wav p2/01.wav"))
    zipped("new.zip", sounds("p1/01_enhanced.wav p2/01_enhanced.wav"))
    expected = {f"{p}-01": [f"reference/{p}/01.wav", "new"] for p in ("p1", "p2")}
    assert outline(plan_import(["a/reference", "new.zip"])) == expected


def test_a_trial_that_lacks_its_target_is_not_judged_against_another_s():
    plan = plan_import(folder("in", sounds("flute_ref.wav flute_opus.wav oboe_opus.wav")))
    assert outline(plan) == {"flute": ["flute_ref.wav", "opus"], "oboe": [None, "opus"]}
    assert [guess.text for guess in plan.guesses] == ["These have no target: oboe."]


def test_a_row_that_was_pasted_twice_is_pointed_out():
    source = folder("in", sounds("a.wav") | {"l.csv": "trial,file\nt,a.wav\nt,a.wav"})
    assert plan_import(source).notes == ["Listed, and so judged, twice in a trial: a.wav."]


def test_folders_of_one_name_are_kept_apart():
    sources = [folder(f"{system}/wav", sounds("a.wav")) for system in ("old", "new")]
    plan = plan_import(sources, layout="condition/trial")
    assert outline(plan) == {"a": [None, "new-wav", "old-wav"]}


def test_a_guess_is_said_to_be_one_and_can_be_corrected():
    source = folder("in", sounds("clean/a.wav clean/b.wav opus/a.wav opus/b.wav"))
    assert [guess.option for guess in plan_import(source).guesses] == ["layout"]
    plan = plan_import(source, layout="Condition/Trial", target="Clean", leave_out="b.*")
    assert (outline(plan), plan.guesses) == ({"a": ["clean/a.wav", "opus"]}, [])
    assert plan.notes == ["Left out as asked: clean/b.wav, opus/b.wav."]
    with pytest.raises(MatcherError, match="no condition 'claen'; did you mean 'clean'"):
        plan_import(source, layout="condition/trial", target="claen")


def test_an_original_is_a_target_only_with_a_word():
    source = folder("in", sounds("a/original.wav a/new.wav"))
    assert "original is taken as the target" in str(plan_import(source))
    assert outline(plan_import(source, target="none")) == {"a": [None, "new", "original"]}


@pytest.mark.parametrize(
    ("pattern", "trials", "conditions"),
    [("clip{n}", 60, 0), ("clip_{n}", 60, 0), ("sys{c}_utt{t}", 20, 3), ("p1_{t}_sys{c}", 20, 3)],
)
def test_a_large_flat_folder_is_many_trials(pattern, trials, conditions):
    names = [pattern.format(n=n, t=n // 3, c=n % 3) + ".wav" for n in range(60)]
    plan = plan_import(folder("in", dict.fromkeys(names, wav())))
    assert (len(plan.trials), len(plan.conditions)) == (trials, conditions)


LISTED = 'trial,target,file\nt,flûte/réf?.wav,flûte/"é".wav\n'
ACCENTED = {"flûte/réf?.wav": wav(), 'flûte/"é".wav': wav(500)}


@pytest.mark.parametrize("system", ["macOS", "Windows", "PowerShell"])
@pytest.mark.parametrize("sheet_is_apart", [False, True])
def test_zips_as_systems_make_them(system, sheet_is_apart):
    files = ACCENTED | ({} if sheet_is_apart else {"list.csv": LISTED.encode()})
    if system == "macOS":  # decomposed UTF-8 with no flag, in a wrapper, with resource forks
        files = {unicodedata.normalize("NFD", f"Sons/{k}"): v for k, v in files.items()}
        files |= {"Sons/": b"", "Sons/.DS_Store": b"?", "__MACOSX/Sons/._list.csv": b"?"}
    else:  # the DOS code page, and no ? or " in any name
        slash = "\\" if system == "PowerShell" else "/"
        files = {k.translate({63: "_", 34: "_", 47: slash}): v for k, v in files.items()}
        files |= {"desktop.ini": b"?", f"flûte{slash}Thumbs.db": b"?"}
    sources = [zipped("up.zip", files, "utf-8" if system == "macOS" else "cp850")]
    if sheet_is_apart:
        sources.append(folder("elsewhere", {"list.csv": LISTED}) / "list.csv")
    plan = plan_import(sources)
    assert outline(plan) == {"t": ["réf?.wav" if system == "macOS" else "réf_.wav", None]}
    assert (plan.failures, plan.notes) == ([], [])


SHEET = """\
ID,Item,Reference,File,System,bitrate,ViSQOL,SNR,Intelligible,Remark,Credit
1,a,a/ref.wav,a/x.wav,opus,32,3.5,10 dB,80%,fine,The lab
2,a,a/ref.wav,a/y.wav,opus,64,4.5,"12,5 dB",95 %,,
"""


def test_no_column_or_sound_is_dropped_or_taken_in_silence():
    source = folder("in", sounds("a/ref.wav a/x.wav a/y.wav a/z.wav") | {"list.csv": SHEET})
    plan = plan_import(source)
    assert outline(plan) == {"a": ["ref.wav", "opus 32", "opus 64"]}
    assert plan.trials[0].sounds[1].metrics == {"visqol": 4.5, "snr": 12.5, "intelligible": 95}
    assert plan.directions == {"visqol": "larger", "snr": "larger"}
    assert plan.notes == [
        "Columns of list.csv not used: ID, Remark.",
        "Not listed in list.csv: z.wav.",
    ]
    assert [guess.text.split()[0] for guess in plan.guesses] == ["Intelligible"]

    told = {"intelligible": "Larger", "SNR": "ignore", "bitrate": "smaller"}
    made = matcher.import_sounds(source, "set", columns=told)
    assert made.directions == {"bitrate": "smaller", "visqol": "larger", "intelligible": "larger"}
    assert "ID, SNR, Remark" in made.notes[0] and made.trials[0].credit == "The lab"
    again = matcher.import_sounds("set", "again")
    assert (again.directions, again.notes) == (made.directions, made.notes)


@pytest.mark.parametrize(
    "before", ["", "sounds/", "C:\\Users\\me\\sounds\\", "/home/me/other/", "./"]
)
def test_a_sheet_finds_its_sounds_wherever_it_was_written(before):
    rows = "".join(f"{before}{system}/a.wav,{system}\n" for system in ("old", "new", "lost"))
    folder("sounds", sounds("old/a.wav new/a.wav"))
    plan = plan_import(["sounds", folder(".", {"l.csv": f"file,system\n{rows}"}) / "l.csv"])
    assert [plan.names[each.path] for each in plan.trials[0].sounds] == ["old/a.wav", "new/a.wav"]
    assert plan.failures[0].cause.startswith(f"l.csv, row 4: there is no file {before}lost/a.wav")


def test_a_reference_that_is_a_transcript_is_no_target():
    source = folder(
        "in", sounds("a.wav") | {"l.csv": "file,reference\na.wav,The birch canoe slid."}
    )
    plan = plan_import(source)
    assert outline(plan) == {"a": [None, None]}
    assert plan.notes == ["Columns of l.csv not used: reference."]


def test_a_sheet_may_list_its_targets_as_one_more_system():
    rows = "file,system\nref/a.wav,Reference\nnew/a.wav,new"
    source = folder("in", sounds("ref/a.wav new/a.wav") | {"l.csv": rows})
    assert "Reference is judged with the rest" in matcher.import_sounds(source, "set").notes[0]
    assert outline(plan_import(source, target="reference")) == {"a": ["ref/a.wav", "new"]}


def test_a_sheet_reaches_nothing_outside_and_never_takes_one_file_for_two():
    folder(
        ".", sounds("secret.wav in/a.wav") | {"in/l.csv": "file\n../secret.wav\nx/a.wav\ny/a.wav"}
    )
    with pytest.raises(MatcherError, match=r"(?s)secret.wav inside the spread.*x/a.wav.*y/a.wav"):
        plan_import("in/l.csv")


def test_a_table_that_lists_no_sounds_is_set_aside_and_two_that_do_are_refused():
    source = folder("in", sounds("a/ref.wav a/x.wav") | {"ratings.csv": "who,score\nme,1"})
    assert plan_import(source).notes == ["Not used: ratings.csv."]
    folder("in", {"1.csv": "file\na/x.wav", "2.csv": "file\na/ref.wav"})
    with pytest.raises(MatcherError, match=r"1.csv and 2.csv each list sounds"):
        plan_import(source)
    assert list(outline(plan_import(source, leave_out="2.csv"))) == ["a/x"]


FIRST = sounds("one/ref.wav one/a.wav one/b.wav two/ref.wav two/a.wav") | {"two/b.wav": b"broken"}
WHOLE = FIRST | {"two/b.wav": wav(900)}


def after(later, first=FIRST):
    inventory = Inventory(Path("scratch"))
    inventory.add([zipped("first.zip", {f"My sounds/{k}": v for k, v in first.items()})])
    inventory.add([later])
    return understand(inventory, ImportOptions(), workers=1)


@pytest.mark.parametrize(
    "repair",
    [
        lambda: folder(".", {"b.wav": wav(900)}) / "b.wav",
        lambda: folder(".", {"B.flac": wav(900)}) / "B.flac",
        lambda: folder("two", {"b.wav": wav(900)}),
        lambda: folder("My sounds", {"two/b.wav": wav(900)}),
        lambda: zipped("corrected.zip", WHOLE),
        lambda: zipped("v2.zip", {f"Version 2/{k}": v for k, v in WHOLE.items()}),
    ],
    ids=["file", "converted", "its folder", "all folders", "zip", "wrapped zip"],
)
def test_a_repair_takes_the_place_of_the_broken_file_and_of_nothing_else(repair):
    plan = after(repair())
    assert outline(plan) == {t: [f"{t}/ref.wav", "a", "b"] for t in ("one", "two")}
    assert {name: path.read_bytes() for path, name in plan.names.items()} == WHOLE
    assert "two/b.wav" in plan.notes[0] and not plan.failures


def test_what_a_corrected_zip_lacks_is_kept_with_a_word():
    plan = after(zipped("v2.zip", {k: v for k, v in WHOLE.items() if k != "one/a.wav"}))
    assert plan.notes[1] == "Kept, though the later copy lacks them: one/a.wav."


def test_linked_folders_are_followed_but_not_round_a_loop():
    source = folder("in", sounds("ref/a.wav"))
    (source / "new").symlink_to(folder("elsewhere", sounds("a.wav")).resolve())
    (source / "new/back").symlink_to(source.resolve())
    (source / "ref/up").symlink_to("../..")
    assert outline(plan_import(source)) == {"a": ["ref/a.wav", "new"]}


def test_one_more_trial_is_no_repair():
    plan = after(folder("three", {name: wav(800) for name in ("ref.wav", "a.wav", "b.wav")}))
    assert [len(each) for each in outline(plan).values()] == [3, 3, 2]  # one, three and two


def test_a_file_that_could_belong_anywhere_is_left_out_with_a_word():
    plan = after(folder(".", {"a.wav": wav(900)}) / "a.wav")
    assert "not clear which folder" in plan.notes[0] and list(outline(plan)) == ["one", "two"]


def test_a_missing_file_can_be_added_alone():
    first = sounds("one/a.wav two/b.wav") | {"l.csv": b"trial,file\n1,one/a.wav\n2,two/a.wav"}
    plan = after(folder(".", {"a.wav": wav(900)}) / "a.wav", first)
    assert [t.sounds[0].path.read_bytes() for t in plan.trials] == [first["one/a.wav"], wav(900)]


STEPS = st.sampled_from(["a", "A", "b_a", "ref", "a_ref", "ref-b", "original", "_", "1 2", "é"])


@given(
    st.sets(st.lists(STEPS, min_size=1, max_size=3).map("/".join), min_size=1, max_size=8),
    st.sampled_from([None, "condition/trial", "trial_condition", "condition_trial", "trial"]),
)
def test_in_any_layout_each_sound_is_used_once_or_its_trial_is_named(names, layout):
    shutil.rmtree("scratch", ignore_errors=True)
    inventory = Inventory(Path("scratch"))
    inventory.add([zipped("any.zip", {f"{name}.wav": wav() for name in names})])
    plan = understand(inventory, ImportOptions(layout=layout), workers=1)
    used = [path for trial in plan.trials for path in trial.paths]
    assert len(used) == len(set(used)) == len(names) - len(plan.failures)


@given(st.sets(st.lists(st.sampled_from("as"), min_size=1, max_size=3).map("/".join), min_size=1))
def test_a_repair_of_a_named_failure_replaces_that_file_however_names_repeat(names):
    for left_over in "scratch", "repairs":
        shutil.rmtree(left_over, ignore_errors=True)
    inventory = Inventory(Path("scratch"))
    inventory.add([zipped("s.zip", {f"{name}.wav": b"broken" for name in names})])
    first, *rest = understand(inventory, ImportOptions(layout="trial"), workers=1).failures
    inventory.repair(folder("repairs", {first.name: wav()}))
    plan = understand(inventory, ImportOptions(layout="trial"), workers=1)
    assert (plan.failures, len(plan.trials)) == (rest, 1)


@pytest.mark.parametrize("cell", ["new/a.wav", "C:\\sounds\\new\\a.wav", "in/old/b.wav"])
def test_a_repair_of_a_missing_file_is_found_by_its_sheet(cell):
    inventory = Inventory(Path("scratch"))
    inventory.add([folder("in", sounds("old/a.wav") | {"l.csv": f"file\nold/a.wav\n{cell}"})])
    (missing,) = understand(inventory, ImportOptions()).failures
    inventory.repair(folder("repairs", {missing.name.replace("\\", "/"): wav()}))
    plan = understand(inventory, ImportOptions())
    assert not plan.failures and len(plan.names) == 2


def test_the_command_shows_what_it_understood_and_a_dry_run_makes_nothing():
    folder("in", sounds("a/ref.wav a/x.wav a/y.wav") | {"list.csv": SHEET})
    command = ["import", "in", "--column", "Intelligible=larger", "--out", "set"]
    shown = CliRunner().invoke(main, [*command, "--dry-run"]).output
    assert "intelligible (larger is closer)" in shown and not Path("set").exists()
    assert CliRunner().invoke(main, command).output.startswith(shown)
    assert matcher.read_manifest("set").directions["intelligible"] == "larger"


def test_the_command_prints_any_name_when_redirected_on_windows(monkeypatch):
    folder("in", sounds("скрипка/ref.wav скрипка/x.wav"))
    redirected = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", redirected)
    main(["import", "in", "--dry-run"], standalone_mode=False)
    assert "1 (скрипка)" in redirected.buffer.getvalue().decode()


def test_a_sheets_row_of_means_and_infinite_values_are_left_out_and_told():
    sheet = "trial,file,SDR\na,a/same.wav,inf\na,a/x.wav,3\nMean,,inf"
    plan = plan_import(folder("in", sounds("a/same.wav a/x.wav") | {"list.csv": sheet}))
    assert [each.metrics for each in plan.trials[0].sounds] == [{}, {"sdr": 3}]
    assert plan.notes == [
        "Left out as totals: 1 row, from row 4.",
        "Where sdr is infinite, it was read as blank.",
    ]


def test_files_that_differ_only_in_suffix_stay_apart():
    files = sounds("t/reference.wav t/reference.mp3 t/coded.mp3 t/coded.ogg")
    (trial,) = outline(plan_import(folder("in", files))).values()
    assert trial[0].endswith("reference.wav")
    assert sorted(trial[1:]) == ["coded.mp3", "coded.ogg", "reference.mp3"]


@pytest.mark.parametrize(
    ("sheet", "expected"),
    [
        ("trial,codec,method,file\nt,opus,cbr,a.wav\nt,mp3,cbr,b.wav\nt,mp3,vbr,c.wav", 3),
        ("trial,reference,wav,mp3\nt,a.wav,b.wav,c.wav", 2),
    ],
)
def test_no_condition_of_a_sheet_is_pooled_with_another_or_lost(sheet, expected):
    plan = plan_import(folder("in", sounds("a.wav b.wav c.wav") | {"sheet.csv": sheet}))
    assert len(set(outline(plan)["t"][1:])) == expected


def test_targets_that_are_left_out_are_named():
    files = sounds("a.wav b.wav c.wav") | {"sheet.csv": "trial,clean,x,y\nt,a.wav,b.wav,c.wav"}
    notes = plan_import(folder("in", files), target="none").notes
    assert any("left out" in each and "a.wav" in each for each in notes)
