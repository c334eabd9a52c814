"""Stimulus sets and studies that are quick to make, and a participant who speaks HTTP."""

import io
import json
import re

import numpy as np
import soundfile
from sqlalchemy import select
from sqlalchemy.orm import undefer

from evalapp.storage.tables import db
from evalapp.studies import catalogue
from evalapp.studies.definition import Definition
from evalapp.studies.links import study_path
from evalapp.studies.materials import in_folder
from matcher.common.settings import check_settings

RATE = 44_100


def pitch_of(trial, rung):
    """Every sound of a set has its own pitch: the target is rung 0, and match1 is rung 1."""
    return 300 + 200 * trial + 12 * rung


def pitch_in(wav):
    samples, rate = soundfile.read(io.BytesIO(wav), always_2d=True)
    return int(np.abs(np.fft.rfft(samples[:, 0], rate)).argmax())


def make_set(folder, trials=2, stimuli=5, *, seconds=0.25, level=0.05, target=True):
    """Sine tones whose errors rise with their numbers: trials tone1..., stimuli match1..."""
    time = np.arange(round(seconds * RATE)) / RATE
    records = []
    for trial in range(trials):
        name = f"tone{trial + 1}"
        (folder / name).mkdir(parents=True)
        for rung in range(stimuli + 1):
            tone = level * np.sin(2 * np.pi * pitch_of(trial, rung) * time)
            soundfile.write(folder / name / f"{rung}.wav", tone, RATE, "PCM_16")
        matches = [
            {
                "name": f"match{rung}",
                "file": f"{name}/{rung}.wav",
                "condition": f"algorithm{rung}",
                "metrics": {"relative_spectral_error": round(0.1371 * rung, 4)},
            }
            for rung in range(1, stimuli + 1)
        ]
        record = {"name": name, "stimuli": matches, "target": f"{name}/0.wav" if target else None}
        records.append(record | {"findings": []})  # the pitches are meant to differ
    (folder / "manifest.json").write_text(json.dumps({"format": 1, "trials": records}))
    return folder


def part(kind="ranking", **settings):
    """A part on the set that `new_study` makes, going straight to its trials."""
    return {"kind": kind, "stimuli": "set", "introduction": False} | settings


def new_study(app, folder, *pages, state="open", sounds=None, **settings):
    """Create a study on `folder / "set"`, made by `make_set(**sounds)` if it is not there.

    Returns the Study, with the path of its link as `.path`. It has no volume page unless asked.
    """
    if not (folder / "set").exists():
        make_set(folder / "set", **(sounds or {}))
    given = {"name": "study", "set_volume": False, "pages": list(pages) or [part()]} | settings
    with app.app_context():
        study = catalogue.create_study(check_settings(given, Definition), in_folder(folder), state)
        study.path = study_path(study)
    return study


def stored(app, table):
    """Every row of a table, whole and oldest first."""
    columns = table.__table__.columns
    order = [columns[name] for name in ("started_at", "stored_at", "created_at") if name in columns]
    with app.app_context():
        return db.session.scalars(select(table).options(undefer("*")).order_by(*order)).all()


class Participant:
    """Takes a study through the endpoints that its page's script uses."""

    def __init__(self, app, path, **form):
        self.client = app.test_client()
        self.path = path
        self.entered = self.client.get(path)
        if self.entered.status_code == 200:
            self.entered = self.client.post(path, data=form, follow_redirects=True)
        found = re.search(r'id="start">(.*?)</script>', self.entered.text, re.DOTALL)
        self.start = json.loads(found[1]) if found else None

    @property
    def page(self):
        return self.client.get(f"{self.start['address']}/page").json

    def pitches(self, page):
        return {slot: pitch_in(self.client.get(url).data) for slot, url in page["sounds"].items()}

    def right_answer(self, page):
        """What a perfect listener would say to a ranking or rating of `make_set`'s tones."""
        if page["kind"] not in ("ranking", "semantic"):
            return {"consent": {"agreed": True}, "volume": {"decibels": -9.0}}.get(page["kind"], {})
        pitches = {slot: hz for slot, hz in self.pitches(page).items() if slot != "target"}
        if page["kind"] == "ranking":
            return {"order": sorted(pitches, key=pitches.get)}
        rung = (pitches["A"] - 300) % 200 // 12
        scales = page["view"]["scales"]
        places = [s["points"] - rung if s["good"] == "right" else 1 + rung for s in scales]
        return {"ratings": {"A": places}}

    def submit(self, answer=None, page=None, **overrides):
        page = page or self.page
        body = {
            "answer": self.right_answer(page) if answer is None else answer,
            "listening": {
                s: {"plays": 1, "seconds": t + 0.25} for s, t in page["must_hear"].items()
            },
            "response_seconds": 2.5,
            "sample_rate": 48_000,
        }
        return self.client.post(page["address"], json=body | overrides)

    def finish(self):
        """Answer every remaining page rightly, and return the closing page."""
        while (page := self.page)["kind"] != "closing":
            reply = self.submit(page=page)
            assert reply.status_code == 200, reply.text
        return page
