import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from matcher import MatcherError
from matcher.common.files import (
    distinct,
    safe_name,
    scratch_folder,
    sweep,
    whole_file,
    whole_folder,
)


def test_a_failed_write_leaves_what_was_there(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyError), whole_file(tmp_path / "file") as partial:
        partial.write_text("new")
        raise KeyError
    with pytest.raises(KeyError), whole_folder(tmp_path / "folder") as partial:
        (partial / "half").touch()
        raise KeyError
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


def test_a_full_folder_is_replaced_only_when_asked(tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "old").touch()
    with pytest.raises(MatcherError, match="already exists"), whole_folder(tmp_path / "set"):
        pass
    with whole_folder(tmp_path / "set", replace=True) as partial:
        (partial / "new").touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["new", "set"]


@given(st.lists(st.text(max_size=200) | st.sampled_from(["..", "a", "A", "a-2", "NUL", "a/b"])))
def test_any_names_become_distinct_files_in_one_folder(tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("names")
    for name in distinct(map(safe_name, names)):
        (folder / name).touch()
    assert len({path.name.casefold() for path in folder.iterdir()}) == len(names)


def test_the_current_folder_is_filled_and_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = tmp_path.stat().st_ino
    with whole_folder(".") as partial:
        (partial / "made").touch()
    assert ([path.name for path in Path().iterdir()], tmp_path.stat().st_ino) == (["made"], before)


def test_what_a_killed_process_left_is_swept_and_live_work_is_not(tmp_path):
    script = """if True:
        import pathlib, sys
        from matcher.common.files import scratch_folder
        with scratch_folder(pathlib.Path(sys.argv[1])) as folder:
            (folder / "answers").touch()
            print(flush=True)
            input()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as process:
        process.stdout.readline()
        sweep(tmp_path)
        assert len(list(tmp_path.glob("*/answers"))) == 1
        process.kill()
    (tmp_path / ".partial-of-release-1").mkdir()
    os.utime(tmp_path / ".partial-of-release-1", (0, 0))
    with scratch_folder(tmp_path) as ours, whole_folder(tmp_path / "set"):
        assert ours.is_dir()
    assert [path.name for path in tmp_path.iterdir()] == ["set"]


@pytest.mark.parametrize(("renames", "kept"), [(1, ["old"]), (2, ["new", "old"]), (3, ["new"])])
def test_a_kill_at_any_step_of_replacing_a_folder_leaves_a_whole_one(tmp_path, renames, kept):
    script = """if True:
        import itertools, os, pathlib, sys
        from matcher.common.files import whole_folder
        made = itertools.count(1)
        def rename(path, to):
            os.rename(path, to)
            next(made) < int(sys.argv[2]) or os._exit(9)
        pathlib.Path.rename = rename
        with whole_folder(sys.argv[1], replace=True) as folder:
            (folder / "new").touch()"""
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "old").touch()
    killed = subprocess.run([sys.executable, "-c", script, tmp_path / "set", str(renames)])
    sweep(tmp_path)
    assert (killed.returncode, sorted(path.name for path in tmp_path.glob("*/*"))) == (9, kept)


def test_a_file_that_windows_will_not_replace_is_named_with_the_likely_cause(tmp_path, monkeypatch):
    def refuse(partial, file):
        raise PermissionError(errno.EACCES, "Access is denied", str(partial), None, str(file))

    monkeypatch.setattr(Path, "replace", refuse)
    with (
        pytest.raises(OSError, match=r"has it open.*a\.csv'$"),
        whole_file(tmp_path / "a.csv") as new,
    ):
        new.touch()


def test_an_error_names_the_real_file(tmp_path):
    with (
        pytest.raises(OSError, match="No space") as caught,
        whole_folder(tmp_path / "set") as folder,
        whole_file(folder / "trial" / "a.wav"),
    ):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert caught.value.filename == str(tmp_path / "set" / "trial" / "a.wav")


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files as POSIX does")
def test_a_sound_that_does_not_fit_the_disk_gives_one_line(tmp_path):
    script = """if True:
        import resource, click, numpy, matcher
        from matcher.common.commands import Commands
        main = Commands()
        main.command("write")(lambda: matcher.write_sound("a.wav", numpy.zeros(50_000)))
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        main(["write"])"""
    path = {"PYTHONPATH": str(Path(__file__).parents[3])}
    command = [sys.executable, "-B", "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | path, capture_output=True)
    assert (done.stderr, list(tmp_path.iterdir())) == (b"Error: a.wav: File too large\n", [])
