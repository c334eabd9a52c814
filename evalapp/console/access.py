"""Who may see and change which study. Needs an app context."""

from typing import get_args

from sqlalchemy import delete, select

from evalapp.console.accounts import first_account
from evalapp.errors import EvalappError
from evalapp.storage.tables import Account, Member, Role, Study, db
from evalapp.studies.catalogue import changing, role_column

ROLES: tuple[Role, ...] = get_args(Role)  # each may do all that those before it may


def role_in(study: Study, account: Account) -> Role | None:
    return db.session.scalar(select(role_column(account)).select_from(Study).filter_by(id=study.id))


def allows(role: Role | None, needed: Role) -> bool:
    return role is not None and ROLES.index(role) >= ROLES.index(needed)


def members(study: Study) -> list[tuple[Account, Role]]:
    """Everyone who can see a study, its owner first."""
    stored = db.session.scalars(select(Member).filter_by(study_id=study.id))
    found = {member.account.id: (member.account, member.role) for member in stored}
    if all(role != "owner" for _, role in found.values()) and (first := first_account()):
        found[first.id] = first, "owner"
    return sorted(found.values(), key=lambda each: (-ROLES.index(each[1]), each[0].name))


def share(study: Study, account: Account, role: Role | None) -> None:
    """Give an account a role, or with None take it away. An old owner becomes an experimenter."""
    with changing(study):
        owner = members(study)[0][0]
        if owner.id == account.id and role != "owner":
            raise EvalappError(f"{account.name} owns the study; make someone else its owner first")
        if role == "owner":
            db.session.merge(Member(study_id=study.id, account_id=owner.id, role="experimenter"))
        if role:
            db.session.merge(Member(study_id=study.id, account_id=account.id, role=role))
        else:
            db.session.execute(delete(Member).filter_by(study_id=study.id, account_id=account.id))
