"""Signing in and out, joining by a one-time link, and the account's own page."""

import re

from flask import abort, flash, redirect, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_limiter.util import get_remote_address
from flask_login import current_user, login_user, logout_user
from werkzeug.wrappers import Response

from evalapp.console import accounts
from evalapp.console.pages.site import View, address, blueprint, confirmation, go, logins, me, page
from evalapp.serving.limits import limiter
from evalapp.storage.tables import Account, db
from matcher.common.settings import InvalidSettings


@logins.user_loader
def _signed_in(_account_id: str) -> Account | None:
    return accounts.signed_in(session.get("sign_in", ""))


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
    is_ours = re.fullmatch(rf"{accounts.PREFIX}(/[\w-]+)+(\?[!-~]*)?", onward, re.ASCII)
    return redirect(request.script_root + onward, 303) if is_ours else go("home")


def _sign_in_page(error: str = "") -> str:
    return page("sign_in", error=error, is_new=accounts.first_account() is None)


def _begin_session(account: Account) -> None:
    accounts.sign_out(session.get("sign_in", ""))  # or no later Sign out would reach it
    session.clear()
    session["sign_in"] = accounts.sign_in(account)
    login_user(account)


@blueprint.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    accounts.sign_out(session["sign_in"])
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
        return page("join", errors=error.by_field(), **context), 400
    _begin_session(account)
    return go("home")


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
        return _account_page(errors=error.by_field()), 400
    _begin_session(me())
    flash("Your password is changed, and your other browsers are signed out.")
    return go("account")


def _only_the_first() -> None:
    if not me().is_first:
        abort(403, "Only the first account can manage the others.")


@blueprint.post("/account/invite")
def invite_colleague() -> ResponseReturnValue:
    _only_the_first()
    return _account_page(invitation=address(accounts.ticket_path()))


@blueprint.post("/account/cancel-links")
def cancel_links() -> ResponseReturnValue:
    _only_the_first()
    accounts.cancel_tickets()
    flash("The unused invitations and password links no longer work.")
    return go("account")


@blueprint.post("/account/<account_id>/reset")
def reset_password(account_id: str) -> ResponseReturnValue:
    _only_the_first()
    holder = db.get_or_404(Account, account_id)
    return _account_page(holder=holder, reset=address(accounts.ticket_path(holder)))


@blueprint.route("/account/<account_id>/remove", methods=["GET", "POST"])
def remove_account(account_id: str) -> ResponseReturnValue:
    _only_the_first()
    leaving = db.get_or_404(Account, account_id)
    if request.method != "POST":
        consequences = [
            "They are signed out at once, and lose every study that was shared with them.",
            "Their own studies and stimulus sets pass to you. No answer is deleted.",
        ]
        question = f"Remove the account “{leaving.name}”?"
        return confirmation(question, consequences, "Remove account", url_for(".account"))
    accounts.remove_account(leaving)
    flash(f"The account “{leaving.name}” is removed.")
    return go("account")


def _account_page(errors: dict[str, str] | None = None, **links: object) -> str:
    everyone, unused = accounts.all_accounts(), accounts.unused_tickets()
    return page("account", errors=errors or {}, everyone=everyone, unused=unused, **links)
