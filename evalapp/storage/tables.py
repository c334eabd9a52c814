"""The database's tables."""

import secrets
from datetime import UTC, datetime
from typing import Any, Literal, TypeAlias
from uuid import uuid4

from flask_login import UserMixin
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import (
    JSON,
    ForeignKey,
    Index,
    LargeBinary,
    MetaData,
    Select,
    String,
    Text,
    UniqueConstraint,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

StudyState = Literal["draft", "open", "paused", "closed"]
SittingState = Literal["started", "finished", "screened_out", "no_consent"]
AnyQuery: TypeAlias = "Select[*tuple[Any, ...]]"
Role = Literal["analyst", "experimenter", "owner"]
JobState = Literal["waiting", "running", "done", "failed", "cancelled"]


class Base(DeclarativeBase):
    # Named constraints can be altered by later migrations, on SQLite too.
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )


db = SQLAlchemy(model_class=Base, session_options={"expire_on_commit": False})


def now() -> datetime:
    """The time in UTC, without a zone, as both databases store it."""
    return datetime.now(UTC).replace(tzinfo=None)


def new_id() -> str:
    return uuid4().hex


def new_token() -> str:
    return secrets.token_urlsafe(16)


def new_withdrawal_code() -> str:
    """Twelve characters that are hard to confuse when copied by hand."""
    return "".join(secrets.choice("ABCDEFGHJKMNPQRSTVWXYZ23456789") for _ in range(12))


class Study(Base):
    __tablename__ = "study"

    id: Mapped[str] = mapped_column(String(32), primary_key=True, default=new_id)
    name: Mapped[str] = mapped_column(String(100), unique=True)
    link: Mapped[str] = mapped_column(String(32), unique=True, default=new_token)
    state: Mapped[StudyState] = mapped_column(String(16), default="draft")
    # Read it and the materials through `catalogue.contents`, which parses each revision once.
    definition: Mapped[dict[str, Any]] = mapped_column(JSON, deferred=True)
    revision: Mapped[str] = mapped_column(String(32), default=new_id)
    materials_revision: Mapped[str] = mapped_column(String(32), default=new_id)
    # {metric: {"higher_is_closer": bool, "values": {part: {trial: {stimulus: number}}}}}
    added_metrics: Mapped[dict[str, Any]] = mapped_column(JSON, deferred=True, default=dict)
    created_at: Mapped[datetime] = mapped_column(default=now)


class StudyMaterials(Base):
    """Megabytes for a large study, so kept out of the row that every request reads."""

    __tablename__ = "study_materials"

    study_id: Mapped[str] = mapped_column(
        ForeignKey("study.id", ondelete="CASCADE"), primary_key=True
    )
    content: Mapped[dict[str, Any]] = mapped_column(JSON)


class WithdrawalMark(Base):
    """A keyed hash of a withdrawn sitting's code or recruitment identifier. It holds no answer."""

    __tablename__ = "withdrawal_mark"

    study_id: Mapped[str] = mapped_column(
        ForeignKey("study.id", ondelete="CASCADE"), primary_key=True
    )
    digest: Mapped[str] = mapped_column(String(64), primary_key=True)


class Invitation(Base):
    __tablename__ = "invitation"
    __table_args__ = (UniqueConstraint("study_id", "label"),)

    token: Mapped[str] = mapped_column(String(32), primary_key=True, default=new_token)
    study_id: Mapped[str] = mapped_column(ForeignKey("study.id", ondelete="CASCADE"))
    label: Mapped[str] = mapped_column(String(100))


class Sitting(Base):
    __tablename__ = "sitting"
    __table_args__ = (
        UniqueConstraint("study_id", "identifier"),
        Index(None, "study_id", "started_at"),
        # All that admission and the console's counts read, apart from the bulky plans.
        Index(
            "ix_sitting_standing",
            *("study_id", "simulated", "slot", "state", "active_at"),
            *("excluded_by_rule", "excluded_by_hand"),
        ),
    )

    id: Mapped[str] = mapped_column(String(32), primary_key=True)
    study_id: Mapped[str] = mapped_column(ForeignKey("study.id", ondelete="CASCADE"))
    key: Mapped[str] = mapped_column(String(32), unique=True)  # the secret in its cookie
    withdrawal_code: Mapped[str] = mapped_column(String(12), unique=True)
    # An invitation's label, a Prolific identifier or a lab code; then what else Prolific sent.
    identifier: Mapped[str | None] = mapped_column(String(100))
    recruitment: Mapped[dict[str, str]] = mapped_column(JSON, default=dict)
    simulated: Mapped[bool] = mapped_column(default=False)
    slot: Mapped[int]  # which of the counterbalanced orders it follows
    position: Mapped[int] = mapped_column(default=0)  # the page that awaits an answer
    state: Mapped[SittingState] = mapped_column(String(16), default="started")
    failed_catches: Mapped[int] = mapped_column(default=0)
    excluded_by_rule: Mapped[str | None] = mapped_column(String(500))
    excluded_by_hand: Mapped[str | None] = mapped_column(String(500))
    started_at: Mapped[datetime] = mapped_column(default=now)
    active_at: Mapped[datetime] = mapped_column(default=now)  # at the end, when it ended
    # Last, so that a query for the other columns need not read past it.
    plan: Mapped[list[dict[str, Any]]] = mapped_column(JSON, deferred=True)

    study: Mapped[Study] = relationship(lazy="raise_on_sql")

    @property
    def participant(self) -> str:
        """The pseudonym in reports: the same on every installation, and tied to no person."""
        return f"{'simulated-' if self.simulated else 'P'}{self.id[:10].upper()}"

    @property
    def excluded(self) -> str | None:
        return self.excluded_by_rule or self.excluded_by_hand


class Answer(Base):
    __tablename__ = "answer"

    sitting_id: Mapped[str] = mapped_column(
        ForeignKey("sitting.id", ondelete="CASCADE"), primary_key=True
    )
    position: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    content: Mapped[dict[str, Any]] = mapped_column(JSON)  # as its step checked it
    listening: Mapped[dict[str, Any]] = mapped_column(JSON)  # {slot: {"plays": n, "seconds": s}}
    response_seconds: Mapped[float]
    sample_rate: Mapped[int | None]  # of the browser's audio context
    decibels: Mapped[float | None]  # the volume setting at which the page was heard
    stored_at: Mapped[datetime] = mapped_column(default=now)


class Recording(Base):
    """A spoken comment. Kept in the database so that it is backed up and deleted with the rest."""

    __tablename__ = "recording"

    sitting_id: Mapped[str] = mapped_column(
        ForeignKey("sitting.id", ondelete="CASCADE"), primary_key=True
    )
    position: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    media_type: Mapped[str] = mapped_column(String(100))
    audio: Mapped[bytes] = mapped_column(LargeBinary, deferred=True)


# Few answers have a comment. A database uses the index only for a query in the same words.
HAS_COMMENT = {
    "sqlite": text(
        "(json_extract(content, '$.comment') <> '' OR json_extract(content, '$.spoken') = 1)"
    ),
    "postgresql": text("((content ->> 'comment') <> '' OR (content ->> 'spoken') = 'true')"),
}
Index(
    "ix_answer_commented",
    Answer.stored_at,
    Answer.sitting_id,
    Answer.position,
    sqlite_where=HAS_COMMENT["sqlite"],
    postgresql_where=HAS_COMMENT["postgresql"],
)


class Account(UserMixin, Base):
    __tablename__ = "account"

    id: Mapped[str] = mapped_column(String(32), primary_key=True, default=new_id)
    name: Mapped[str] = mapped_column(String(100), unique=True)
    password_hash: Mapped[str] = mapped_column(String(255))
    # True or null, so that the database lets only one account be the first.
    is_first: Mapped[bool | None] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=now)


class SignIn(Base):
    """One browser's sign-in. Its cookie holds the id, and opens nothing once this row is gone."""

    __tablename__ = "sign_in"

    id: Mapped[str] = mapped_column(String(32), primary_key=True, default=new_id)
    account_id: Mapped[str] = mapped_column(ForeignKey("account.id", ondelete="CASCADE"))
    created_at: Mapped[datetime] = mapped_column(default=now)


class Ticket(Base):
    """A one-time link that creates an account, or sets the password of `account_id`."""

    __tablename__ = "ticket"

    digest: Mapped[str] = mapped_column(String(64), primary_key=True)
    account_id: Mapped[str | None] = mapped_column(ForeignKey("account.id", ondelete="CASCADE"))
    expires_at: Mapped[datetime]


class Member(Base):
    """A study with no owner among its members belongs to the first account."""

    __tablename__ = "member"

    study_id: Mapped[str] = mapped_column(
        ForeignKey("study.id", ondelete="CASCADE"), primary_key=True
    )
    account_id: Mapped[str] = mapped_column(
        ForeignKey("account.id", ondelete="CASCADE"), primary_key=True
    )
    role: Mapped[Role] = mapped_column(String(16))

    account: Mapped[Account] = relationship(lazy="joined")


class Job(Base):
    """Work for the background worker. This table is the queue."""

    __tablename__ = "job"

    id: Mapped[str] = mapped_column(String(32), primary_key=True, default=new_id)
    kind: Mapped[str] = mapped_column(String(16))
    account_id: Mapped[str | None] = mapped_column(ForeignKey("account.id", ondelete="SET NULL"))
    study_id: Mapped[str | None] = mapped_column(
        ForeignKey("study.id", ondelete="CASCADE"), index=True
    )
    request: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)
    state: Mapped[JobState] = mapped_column(String(16), default="waiting", index=True)
    fraction: Mapped[float] = mapped_column(default=0.0)
    note: Mapped[str] = mapped_column(Text, default="")  # its progress, outcome or failure
    crashes: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "running")


class StimulusSet(Base):
    """A folder under the data folder's `sets`. With no owner, it is the first account's."""

    __tablename__ = "stimulus_set"
    __table_args__ = (UniqueConstraint("owner_id", "name"),)

    id: Mapped[str] = mapped_column(String(32), primary_key=True, default=new_id)
    owner_id: Mapped[str | None] = mapped_column(ForeignKey("account.id"))
    name: Mapped[str] = mapped_column(String(100))
    summary: Mapped[str | None] = mapped_column(String(200))  # null until it has been made
    # The console's job that makes it; null if a command did.
    job_id: Mapped[str | None] = mapped_column(ForeignKey("job.id", ondelete="SET NULL"))
    created_at: Mapped[datetime] = mapped_column(default=now)

    job: Mapped[Job | None] = relationship(lazy="joined")
