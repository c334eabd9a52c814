"""Signing in and out, joining by a one-time link, and the account's own page."""

import re

from flask import abort, flash, redirect, request, session
from flask.typing import ResponseReturnValue
from flask_limiter.util import get_remote_address
from flask_login import current_user, login_user, logout_user
from werkzeug.wrappers import Response

from evalapp.console import accounts
from evalapp.console.pages.site import View, address, blueprint, go, me, page
from evalapp.serving.limits import limiter
from evalapp.storage.tables import Account
from matcher.common.settings import InvalidSettings


def _typed_name() -> str:
    if request.endpoint == "console.account":
        return me().name
    return accounts.plain_name(request.form.get("name", ""))[:100]


def _failed(response: Response) -> bool:
    return response.status_code == 400


# The first keeps a guesser from locking the account's owner out; the others stop wider attacks.
ATTEMPTS = [
    ("10 per 15 minutes", "name and address", lambda: f"{get_remote_address()} {_typed_name()}"),
    ("50 per 15 minutes", "address", get_remote_address),
    ("100 per 15 minutes", "name", lambda: f"name {_typed_name()}"),
]


def limiting_attempts(view: View) -> View:
    for limit, scope, key in ATTEMPTS:
        failures = limiter.shared_limit(
            limit, scope, key_func=key, methods=["POST"], deduct_when=_failed
        )
        view = failures(view)
    return view


@blueprint.route("/sign-in", methods=["GET", "POST"])
@limiting_attempts
def sign_in() -> ResponseReturnValue:
    if request.method != "POST":
        return go("home") if current_user.is_authenticated else _sign_in_page()
    account = accounts.authenticate(request.form.get("name", ""), request.form.get("password", ""))
    if account is None:
        return _sign_in_page("The name or password is wrong."), 400
    _begin_session(account)
    onward = request.args.get("next", "")
    is_ours = re.fullmatch(rf"{accounts.PREFIX}(/[\w-]+)+", onward, re.ASCII)
    return redirect(request.script_root + onward, 303) if is_ours else go("home")


def _sign_in_page(error: str = "") -> str:
    return page("sign_in", error=error, is_new=accounts.first_account() is None)


def _begin_session(account: Account) -> None:
    session.clear()
    login_user(account)


@blueprint.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    logout_user()
    session.clear()
    return go("sign_in")


@blueprint.route("/join", methods=["GET", "POST"])
def join() -> ResponseReturnValue:
    token, password = request.args.get("token", ""), request.form.get("password", "")
    try:
        holder = accounts.ticket_holder(token)
    except accounts.SpentLink as error:
        abort(404, str(error))
    context = {"holder": holder, "is_first": accounts.first_account() is None}
    if request.method != "POST":
        return page("join", errors={}, **context)
    try:
        if holder:
            accounts.set_password(holder, password, token=token)
        account = holder or accounts.create_account(
            request.form.get("name", ""), password, token=token
        )
    except InvalidSettings as error:
        return page("join", errors=_by_field(error), **context), 400
    _begin_session(account)
    return go("home")


def _by_field(error: InvalidSettings) -> dict[str, str]:
    return {problem.field: problem.cause for problem in error.problems}


@blueprint.route("/account", methods=["GET", "POST"])
@limiting_attempts
def account() -> ResponseReturnValue:
    if request.method != "POST":
        return _account_page()
    if not accounts.authenticate(me().name, request.form.get("current", "")):
        return _account_page(errors={"current": "is not your password"}), 400
    try:
        accounts.set_password(me(), request.form.get("password", ""))
    except InvalidSettings as error:
        return _account_page(errors=_by_field(error)), 400
    _begin_session(me())
    flash("Your password is changed, and your other browsers are signed out.")
    return go("account")


@blueprint.post("/account/invite")
def invite_colleague() -> ResponseReturnValue:
    if not me().is_first:
        abort(403, "Only the first account can invite others.")
    return _account_page(invitation=address(accounts.ticket_path()))


def _account_page(errors: dict[str, str] | None = None, invitation: str = "") -> str:
    everyone = accounts.all_accounts() if me().is_first else []
    return page("account", errors=errors or {}, invitation=invitation, everyone=everyone)
