"""Accounts, sharing, stimulus sets and background jobs."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.String(32)


def _refers(name: str, to: str, ondelete: str | None = "CASCADE", **options: bool) -> sa.Column:
    return sa.Column(name, ID, sa.ForeignKey(f"{to}.id", ondelete=ondelete), **options)  # type: ignore[arg-type]


def upgrade() -> None:
    op.create_table(
        "account",
        sa.Column("id", ID, primary_key=True),
        sa.Column("name", sa.String(100), nullable=False, unique=True),
        sa.Column("password_hash", sa.String(255), nullable=False),
        sa.Column("stamp", ID, nullable=False, unique=True),
        sa.Column("is_first", sa.Boolean, unique=True),
        sa.Column("created_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "ticket",
        sa.Column("digest", sa.String(64), primary_key=True),
        _refers("account_id", "account"),
        sa.Column("expires_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "member",
        _refers("study_id", "study", primary_key=True),
        _refers("account_id", "account", primary_key=True),
        sa.Column("role", sa.String(16), nullable=False),
    )
    op.create_table(
        "job",
        sa.Column("id", ID, primary_key=True),
        sa.Column("kind", sa.String(16), nullable=False),
        _refers("account_id", "account", "SET NULL"),
        _refers("study_id", "study", index=True),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("fraction", sa.Double, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("crashes", sa.Integer, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "stimulus_set",
        _refers("id", "job", primary_key=True),
        _refers("owner_id", "account", None),
        sa.Column("name", sa.String(100), nullable=False),
        sa.UniqueConstraint("owner_id", "name"),
    )
    op.create_index(
        "ix_answer_commented",
        "answer",
        ["stored_at", "sitting_id", "position"],
        sqlite_where=sa.text(
            "(json_extract(content, '$.comment') <> '' OR json_extract(content, '$.spoken') = 1)"
        ),
        postgresql_where=sa.text(
            "((content ->> 'comment') <> '' OR (content ->> 'spoken') = 'true')"
        ),
    )
