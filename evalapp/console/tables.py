"""The database tables of accounts, sharing, stimulus sets and background jobs."""

from datetime import datetime
from typing import Any, Literal, TypeAlias

from flask_login import UserMixin
from sqlalchemy import JSON, ForeignKey, Index, Select, String, Text, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evalapp.studies.tables import Answer, Table, new_id, now

AnyQuery: TypeAlias = "Select[*tuple[Any, ...]]"
Role = Literal["analyst", "experimenter", "owner"]
JobKind = Literal["match", "import", "export", "pilot", "load"]
JobState = Literal["waiting", "running", "done", "failed", "cancelled"]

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


class Account(UserMixin, Table):
    __tablename__ = "account"

    id: Mapped[str] = mapped_column(String(32), primary_key=True, default=new_id)
    name: Mapped[str] = mapped_column(String(100), unique=True)
    password_hash: Mapped[str] = mapped_column(String(255))
    # Held in the sign-in cookie, so that a new one signs every browser out.
    stamp: Mapped[str] = mapped_column(String(32), unique=True, default=new_id)
    # True or null, so that the database lets only one account be the first.
    is_first: Mapped[bool | None] = mapped_column(unique=True)
    created_at: Mapped[datetime] = mapped_column(default=now)

    def get_id(self) -> str:
        return self.stamp


class Ticket(Table):
    """A one-time link that creates an account, or sets the password of `account_id`."""

    __tablename__ = "ticket"

    digest: Mapped[str] = mapped_column(String(64), primary_key=True)
    account_id: Mapped[str | None] = mapped_column(ForeignKey("account.id", ondelete="CASCADE"))
    expires_at: Mapped[datetime]


class Member(Table):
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


class Job(Table):
    """Work for the background worker. This row is the record; the queue holds only its id."""

    __tablename__ = "job"

    id: Mapped[str] = mapped_column(String(32), primary_key=True, default=new_id)
    kind: Mapped[JobKind] = mapped_column(String(16))
    account_id: Mapped[str | None] = mapped_column(ForeignKey("account.id", ondelete="SET NULL"))
    study_id: Mapped[str | None] = mapped_column(
        ForeignKey("study.id", ondelete="CASCADE"), index=True
    )
    request: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)
    state: Mapped[JobState] = mapped_column(String(16), default="waiting")
    fraction: Mapped[float] = mapped_column(default=0.0)
    note: Mapped[str] = mapped_column(Text, default="")  # its progress, outcome or failure
    crashes: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "running")


class StimulusSet(Table):
    """A folder under the data folder's `sets`. With no owner, it is the first account's."""

    __tablename__ = "stimulus_set"
    __table_args__ = (UniqueConstraint("owner_id", "name"),)

    id: Mapped[str] = mapped_column(ForeignKey("job.id", ondelete="CASCADE"), primary_key=True)
    owner_id: Mapped[str | None] = mapped_column(ForeignKey("account.id"))
    name: Mapped[str] = mapped_column(String(100))

    job: Mapped[Job] = relationship(lazy="joined", innerjoin=True)
