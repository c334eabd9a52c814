"""Accounts, their passwords, and the one-time links that create them. Needs an app context."""

import hashlib
import hmac
import re
import secrets
import unicodedata
from datetime import timedelta

from flask import current_app
from sqlalchemy import delete, func, select
from sqlalchemy.exc import IntegrityError
from werkzeug.security import check_password_hash, generate_password_hash

from evalapp.errors import EvalappError
from evalapp.storage.tables import Account, SignIn, StimulusSet, Ticket, db, new_token, now
from matcher.common.errors import no_such
from matcher.common.files import distinct
from matcher.common.settings import mistake

PREFIX = "/console"
SHORTEST_PASSWORD, LONGEST_PASSWORD = 10, 1_000
TICKET_LIFE = timedelta(days=7)
SIGN_IN_LIFE = timedelta(days=30)
NAME = re.compile(r"\w[\w.@+-]{0,99}")


class SpentLink(EvalappError):
    def __init__(self) -> None:
        super().__init__("This link has been used or has expired. Ask for a new one.")


def plain_name(typed: str) -> str:
    return unicodedata.normalize("NFKC", typed).strip().lower()


def all_accounts() -> list[Account]:
    return list(db.session.scalars(select(Account).order_by(Account.created_at)))


def first_account() -> Account | None:
    return db.session.scalar(select(Account).filter_by(is_first=True))


def account_named(name: str) -> Account | None:
    name = plain_name(name)
    return db.session.scalar(select(Account).filter_by(name=name)) if NAME.fullmatch(name) else None


def find_account(name: str) -> Account:
    if account := account_named(name):
        return account
    raise EvalappError(no_such("account", name, [each.name for each in all_accounts()]))


def authenticate(name: str, password: str) -> Account | None:
    account = account_named(name)
    if account is None:
        generate_password_hash(password)  # an unknown name takes as long as a wrong password
        return None
    return account if check_password_hash(account.password_hash, password) else None


def sign_in(account: Account) -> str:
    """Record that a browser has signed in. Returns the key for its cookie."""
    db.session.execute(delete(SignIn).where(SignIn.created_at < now() - SIGN_IN_LIFE))
    db.session.add(record := SignIn(account_id=account.id))
    db.session.commit()
    return record.id


def signed_in(key: str) -> Account | None:
    live = (SignIn.id == key) & (SignIn.created_at > now() - SIGN_IN_LIFE)
    return db.session.scalar(select(Account).join(SignIn).where(live))


def sign_out(key: str) -> None:
    """Void a browser's cookie, and so every copy of it."""
    db.session.execute(delete(SignIn).filter_by(id=key))
    db.session.commit()


def create_account(name: str, password: str, *, token: str | None = None) -> Account:
    """Add an account, spending the one-time link `token` if one is given."""
    name = plain_name(name)
    if not NAME.fullmatch(name):
        raise mistake("name", "use a name or e-mail address of up to 100 characters, with no space")
    account = Account(name=name, password_hash=_hashed(password))
    account.is_first = True if first_account() is None else None
    if token is not None and not (account.is_first and _is_first_token(token)):
        _spend(token, None)
    db.session.add(account)
    try:
        db.session.commit()
    except IntegrityError:
        db.session.rollback()
        raise (mistake("name", "is taken") if account_named(name) else SpentLink()) from None
    return account


def set_password(account: Account, password: str, *, token: str | None = None) -> None:
    """Change a password. That signs the account out everywhere, and voids its reset links."""
    hashed = _hashed(password)
    if token is not None:
        _spend(token, account.id)
    db.session.execute(delete(Ticket).filter_by(account_id=account.id))
    db.session.execute(delete(SignIn).filter_by(account_id=account.id))
    account.password_hash = hashed
    db.session.commit()


def remove_account(account: Account) -> None:
    """Delete an account. Its studies and stimulus sets pass to the first account."""
    if account.is_first:
        raise EvalappError("the first account cannot be removed; reset its password instead")
    sets = db.session.scalars(select(StimulusSet)).all()
    taken = [each.name for each in sets if each.owner_id is None]
    left = [each for each in sets if each.owner_id == account.id]
    for each, name in zip(left, distinct((s.name[:90] for s in left), taken=taken), strict=True):
        each.owner_id, each.name = None, name
    db.session.flush()
    db.session.delete(account)
    db.session.commit()


def first_account_path() -> str | None:
    """The path of the link that creates the first account, for as long as there is none."""
    return None if first_account() else _join_path(_first_token())


def ticket_path(account: Account | None = None) -> str:
    """The path of a new one-time link: to create an account, or to set this one's password."""
    token = new_token()
    db.session.execute(delete(Ticket).where(Ticket.expires_at < now()))
    holder = account.id if account else None
    db.session.add(Ticket(digest=_digest(token), account_id=holder, expires_at=now() + TICKET_LIFE))
    db.session.commit()
    return _join_path(token)


def unused_tickets() -> int:
    return db.session.scalar(select(func.count()).where(Ticket.expires_at > now())) or 0


def cancel_tickets() -> None:
    db.session.execute(delete(Ticket))
    db.session.commit()


def ticket_holder(token: str) -> Account | None:
    """Whose password a link sets, or None if it creates an account. Raises SpentLink."""
    if _is_first_token(token) and first_account() is None:
        return None
    ticket = db.session.get(Ticket, _digest(token))
    if ticket is None or ticket.expires_at < now():
        raise SpentLink
    return db.session.get(Account, ticket.account_id) if ticket.account_id else None


def _spend(token: str, account_id: str | None) -> None:
    spending = delete(Ticket).filter_by(digest=_digest(token), account_id=account_id)
    if not db.session.connection().execute(spending.where(Ticket.expires_at > now())).rowcount:
        db.session.rollback()
        raise SpentLink


def _hashed(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise mistake("password", f"needs {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters")
    return generate_password_hash(password)


def _first_token() -> str:
    """Made from the site's secret, so that every server process knows it."""
    return hmac.new(current_app.config["SECRET_KEY"].encode(), b"first", "sha256").hexdigest()[:32]


def _is_first_token(token: str) -> bool:
    return secrets.compare_digest(_digest(token), _digest(_first_token()))


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _join_path(token: str) -> str:
    return f"{PREFIX}/join?token={token}"
