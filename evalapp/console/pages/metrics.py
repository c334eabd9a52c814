"""The metrics that may be added to a study."""

from functools import partial
from typing import Any

from flask import abort, flash, request, url_for
from flask.typing import ResponseReturnValue

from evalapp.console.pages.site import confirmation, download, go, me, page, study_route, warn
from evalapp.console.uploads import Uploads
from evalapp.errors import EvalappError
from evalapp.storage.tables import Study
from evalapp.studies import metrics
from matcher import MatcherError
from matcher.common.wording import counted


@study_route("/metrics", "analyst")
def list_metrics(study: Study, **context: Any) -> str:
    own, stimuli = metrics.own_metrics(study), metrics.count_stimuli(study)
    context["directions"] = metrics.directions(study)
    return page("metrics", own=own, stimuli=stimuli, count_values=metrics.count_values, **context)


@study_route("/metrics/stimuli.zip", "analyst")
def metrics_sheet(study: Study) -> ResponseReturnValue:
    return download(f"{study.name}-stimuli.zip", partial(metrics.write_sheet, study))


@study_route("/metrics", "experimenter", "POST")
def add_metrics(study: Study) -> ResponseReturnValue:
    """First the sheet comes, and then the direction of each of its new columns."""
    uploads = Uploads.of(me().id, request.form.get("uploads", ""))
    try:
        found = _read_upload(study, uploads)
    except (EvalappError, MatcherError) as error:
        uploads.clear()
        return list_metrics(study, error=str(error)), 400
    ways = {name: request.form.get(f"closer {name}") for name in found}
    if not all(way in ("smaller", "larger") for way in ways.values()):
        return list_metrics(study, found=found, uploads=uploads)
    metrics.add_metrics(study, found, higher_is_closer=[n for n in found if ways[n] == "larger"])
    uploads.clear()
    flash(f"{counted(len(found), 'metric')} added.")
    return go("list_metrics")


def _read_upload(study: Study, uploads: Uploads) -> dict[str, metrics.Values]:
    refused = uploads.keep(request.files.getlist("sheet")[:1])
    if refused or not uploads.names:
        raise EvalappError(refused[0] if refused else "choose the sheet with your new columns")
    name = uploads.names[0]
    return metrics.read_sheet(study, uploads.folder / name, name=name, tell=warn)


@study_route("/metrics/direction", "experimenter", "POST")
def set_direction(study: Study) -> ResponseReturnValue:
    name, closer = request.args.get("name", ""), request.args.get("closer")
    metrics.set_direction(study, name, higher_is_closer=closer == "larger")
    flash(f"For “{name}”, {'larger' if closer == 'larger' else 'smaller'} is now closer.")
    return go("list_metrics")


@study_route("/metrics/delete", "experimenter", "GET", "POST")
def delete_metric(study: Study) -> ResponseReturnValue:
    name = request.args.get("name", "")
    if name not in study.added_metrics:
        abort(404)
    if request.method != "POST":
        count = counted(metrics.count_values(study.added_metrics[name]["values"]), "value")
        consequences = [
            f"This deletes its {count}, and reports no longer show it.",
            "Answers stay.",
        ]
        back = url_for(".list_metrics")
        return confirmation(f"Delete the metric “{name}”?", consequences, "Delete metric", back)
    metrics.remove_metric(study, name)
    return go("list_metrics")
