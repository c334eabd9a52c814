"""One simulated listener's way through a sitting."""

import json
import re
from dataclasses import dataclass, field
from random import Random
from typing import Any

from evalapp import methods
from evalapp.errors import EvalappError
from evalapp.simulator.browser import Browser
from evalapp.simulator.hearing import Hearing, PageEar, huggins_interval

START = re.compile(r'<script type="application/json" id="start">(.*?)</script>', re.DOTALL)
SECONDS_A_PLAY = 2.0

Json = dict[str, Any]


@dataclass
class SimulatedSitting:
    id: str
    ending: str = ""  # finished, screened_out or no_consent
    acknowledged: dict[int, Json] = field(default_factory=dict)  # answers as sent, by position
    retries: int = 0


@dataclass
class Listener:
    browser: Browser
    hearing: Hearing
    noise: float
    random: Random
    # Nobody is told which replies screen them out, so the crowd shares those that did not.
    safe_replies: dict[str, Json]
    wary: bool = False
    screened_by_questions: bool = False

    def take(self, link: str, key: str) -> SimulatedSitting:
        """Begin the sitting that has this key, or resume it."""
        start = self._enter(link, key)
        sitting, page = SimulatedSitting(start["id"]), start["page"]
        self.screened_by_questions = page.get("ending") == "screened_out"  # in an earlier run
        while page["kind"] != "closing":
            answer = self._answer(page)
            receipt = self.browser.fetch("POST", page["address"], json=_submission(page, answer))
            if not receipt.json()["stored"]:
                raise EvalappError("the server kept another answer than a simulated listener's")
            sitting.acknowledged[page["position"]] = answer
            answered, page = page, self.browser.fetch("GET", f"{start['address']}/page").json()
            if answered["kind"] == "questionnaire":
                self.screened_by_questions = page.get("ending") == "screened_out"
                if not self.screened_by_questions:
                    self.safe_replies[json.dumps(answered["view"])] = answer
        sitting.ending, sitting.retries = page["ending"], self.browser.retries
        return sitting

    def _enter(self, link: str, key: str) -> Json:
        self.browser.request("GET", link)  # a full study refuses here, yet takes simulated sittings
        form = {"simulated": "1", "key": key}
        start = START.search(self.browser.fetch("POST", link, data=form).text)
        if start is None:
            raise EvalappError("that address did not begin a sitting; is it a study's link?")
        return json.loads(start[1])

    def _answer(self, page: Json) -> Json:
        sounds = {s: self.browser.fetch("GET", url).content for s, url in page["sounds"].items()}
        match page["kind"]:
            case "text":
                return {}
            case "consent":
                return {"agreed": True}
            case "volume":
                return {"decibels": -float(self.random.randint(0, 20))}
            case "headphones":
                return {"intervals": {s: huggins_interval(sounds[s]) for s in page["must_hear"]}}
            case "questionnaire":
                return self._replies(page["view"])
            case kind if kind in methods.NAMES:
                ear = PageEar(self.hearing, sounds, self.noise, self.random)
                return methods.task_of(kind).simulate(page["view"], ear)
        raise EvalappError(f"this release cannot simulate a page of the kind {page['kind']!r}")

    def _replies(self, view: Json) -> Json:
        if self.wary and (safe := self.safe_replies.get(json.dumps(view))):
            return safe
        return {"replies": [_reply(question, self.random) for question in view["questions"]]}


def _reply(question: Json, random: Random) -> str | float | list[str]:
    match question["type"]:
        case "choice":
            return random.choice(question["options"])
        case "choices":
            return [random.choice(question["options"])]
        case "number":
            least, most = question["minimum"], question["maximum"]
            least = min(0, (most or 0) - 1) if least is None else least
            most = least + 50 if most is None else most
            share = random.random()
            return min(max(round(least * (1 - share) + most * share), least), most)
    return "simulated"


def _submission(page: Json, answer: Json) -> Json:
    listening = {
        slot: {"plays": 1, "seconds": max(page["must_hear"].get(slot, 0), SECONDS_A_PLAY)}
        for slot in page["sounds"]
    }
    seconds = 1 + sum(heard["seconds"] for heard in listening.values())
    return {"answer": answer, "listening": listening, "response_seconds": seconds}
