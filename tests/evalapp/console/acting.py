"""An experimenter who fills in the console's forms over HTTP, as a browser would."""

import io
from urllib.parse import urljoin

import numpy as np
import soundfile
from bs4 import BeautifulSoup
from werkzeug.datastructures import MultiDict

from evalapp.console import access, accounts
from evalapp.jobs import worker
from evalapp.storage.tables import Study, db

PASSWORD = "correct horse"


def wav(hertz=440, seconds=0.3, channels=1, rate=44_100):
    time = np.arange(round(seconds * rate))[:, None] / rate
    file = io.BytesIO()
    phase = 2 * np.pi * hertz * time * np.arange(1, channels + 1)
    soundfile.write(file, 0.2 * np.sin(phase + 2 * np.sin(2 * phase)), rate, format="WAV")
    return file.getvalue()


def work(app):
    """Do what the background worker would."""
    for name in ("sets", "studies"):
        worker.work_off(app, name)


def values_of(form):
    """What a browser would send for a form left as it is."""
    values = MultiDict()
    for control in form.select("input[name], select[name], textarea[name]"):
        is_off = control.has_attr("disabled") or control.find_parent("fieldset", disabled=True)
        kind, name = control.get("type"), control["name"]
        if is_off or kind == "file":
            continue
        if control.name == "select":
            chosen = control.select_one("[selected]") or control.option
            values.add(name, chosen["value"] if chosen else "")
        elif control.name == "textarea":
            values.add(name, control.text.removeprefix("\n").replace("\n", "\r\n"))
        elif kind not in ("checkbox", "radio"):
            values.add(name, control.get("value", ""))
        elif control.has_attr("checked"):
            values.add(name, control.get("value", "on"))
    return values


class Experimenter:
    def __init__(self, app, name=None):
        self.app, self.client, self.name = app, app.test_client(), name
        if name:
            with app.app_context():
                self.id = accounts.create_account(name, PASSWORD).id
            self.open("/console/sign-in").press("Sign in", {"name": name, "password": PASSWORD})

    def _show(self, response):
        self.response, self.status = response, response.status_code
        self.path = response.request.full_path.rstrip("?")
        is_page = response.mimetype == "text/html"
        self.page = BeautifulSoup(response.text if is_page else "", "html.parser")
        self.text = " ".join(self.page.get_text(" ").split())
        return self

    def open(self, path):
        return self._show(self.client.get(path, follow_redirects=True, buffered=True))

    def follow(self, words):
        return self.open(urljoin(self.path, self._called("a", words)["href"]))

    def press(self, label, changes=(), **files):
        """Submit a button's form. None unticks, and `files` are {file name: bytes} by field."""
        button = self._called("button", label)
        form = button.find_parent("form")
        values = values_of(form)
        for name, value in dict(changes).items():
            values.setlist(
                name, value if isinstance(value, list) else [value] * (value is not None)
            )
        if button.get("name"):
            values[button["name"]] = button["value"]
        for field, given in files.items():
            values.setlist(field, [(io.BytesIO(data), name) for name, data in given.items()])
        how = {"data" if form.get("method") == "post" else "query_string": values}
        address, method = form.get("action", self.response.request.path), form.get("method", "get")
        self._show(self.client.open(address, method=method, follow_redirects=True, **how))
        return self.wait() if "Saving goes on" in self.text else self

    def _called(self, tag, words):
        found = (e for e in self.page.select(tag) if words in (e.text.strip(), e.get("aria-label")))
        element = next(found, None)
        assert element, f"no {words!r} in: {self.text}"
        return element

    def wait(self):
        work(self.app)
        return self.open(self.path)

    @property
    def token(self):
        page = BeautifulSoup(self.client.get("/console", follow_redirects=True).text, "html.parser")
        return page.select_one("[name=csrf_token]")["value"]

    def given(self, study, role):
        with self.app.app_context():
            account = accounts.find_account(self.name)
            access.share(db.session.get(Study, study.id), account, role)
        return self

    def visit(self, study, page=""):
        return self.open(f"/console/studies/{study.id}{page}")

    def export(self, study, label, query=""):
        self.visit(study, f"/report{query}").press(label).wait().follow("Download")
        return self.response.data
