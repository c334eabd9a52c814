"""Limits on requests, and the one rate limiter that the participant's pages and console share."""

from flask import request
from flask_limiter import Limiter
from flask_limiter.util import get_remote_address

REQUEST_BYTES = 2_000_000  # unless a view sets `request.max_content_length`
RECORDING_BYTES = 5_000_000  # two minutes of speech take under 2 MB in any browser
# For each address. A lecture hall of 500 shares one, and may press Start more than once.
NEW_SITTINGS = "2000 per minute; 10000 per hour"
WRONG_CODES = "300 per hour"

# Counts are kept in memory, by each server process for itself, so no address is ever stored.
limiter = Limiter(get_remote_address, storage_uri="memory://")


@limiter.request_filter
def _is_within_a_sitting() -> bool:
    """Nearly all requests are, and have no limit, so they are spared the search for one."""
    return request.blueprint == "participant" and "sitting_id" in (request.view_args or ())
