"""A metric fitted to a study's own answers."""

from flask import abort, request, send_file
from flask.typing import ResponseReturnValue

from evalapp.console import fits
from evalapp.console.pages.site import blueprint, go, page, private, study_route
from evalapp.storage.tables import Study

blueprint.add_app_template_global(fits.latest_fit)  # for the card on the Metrics page


@study_route("/metrics/fit", "analyst")
def fit(study: Study) -> ResponseReturnValue:
    job = fits.latest_fit(study)
    return page("fit", job=job, has_file=bool(job and fits.path_of(job).exists()))


@study_route("/metrics/fit", "experimenter", "POST")
def start_fit(study: Study) -> ResponseReturnValue:
    fits.start_fit(study, simulated="simulated" in request.form)
    return go("fit")


@study_route("/metrics/fitted.json", "analyst")
def fitted_file(study: Study) -> ResponseReturnValue:
    job = fits.latest_fit(study)
    if job is None or job.state != "done" or not fits.path_of(job).exists():
        abort(404, "This file is no longer kept. Fit the metric again.")
    name = f"{study.name}-fitted.json"
    return private(send_file(fits.path_of(job), as_attachment=True, download_name=name))
