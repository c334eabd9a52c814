"""What is deleted is gone from every file of the data folder."""

from evalapp.storage.folder import data_folder
from evalapp.studies import catalogue
from evalapp.studies.archive import write_archive
from tests.support import Participant, new_study, part

SECRET = "a remark that only this listener made"


def answered(app, tmp_path, **settings):
    study = new_study(app, tmp_path, part(comments="typed"), **settings)
    Participant(app, study.path).submit({"order": list("ABCDE"), "comment": SECRET})
    return study


def holding(app, text):
    files = (path for path in app.config["DATA_FOLDER"].root.rglob("*") if path.is_file())
    return [path.name for path in files if text.encode() in path.read_bytes()]


def test_deleting_a_study_from_python_deletes_its_exports(app, tmp_path):
    study = answered(app, tmp_path)
    assert holding(app, SECRET)
    with app.app_context():
        export = data_folder().exports / study.id / "archive"
        write_archive(catalogue.find_study("study"), export)
        catalogue.delete_study(catalogue.find_study("study"))
    assert not export.exists() and not holding(app, SECRET)
