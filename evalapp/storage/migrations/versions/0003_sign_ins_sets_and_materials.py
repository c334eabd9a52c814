"""Sign-ins, stimulus sets that need no job, materials in their own row, and withdrawal marks."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

ID = sa.String(32)


def upgrade() -> None:
    _record_sign_ins()
    _part_sets_from_jobs()
    _part_materials_from_studies()
    op.create_table(
        "withdrawal_mark", _study_id(), sa.Column("digest", sa.String(64), primary_key=True)
    )
    op.add_column("answer", sa.Column("decibels", sa.Double))


def _study_id() -> sa.Column:
    return sa.Column(
        "study_id", ID, sa.ForeignKey("study.id", ondelete="CASCADE"), primary_key=True
    )


def _part_materials_from_studies() -> None:
    op.create_table("study_materials", _study_id(), sa.Column("content", sa.JSON, nullable=False))
    op.execute("INSERT INTO study_materials SELECT id, materials FROM study")
    op.add_column("study", sa.Column("materials_revision", ID))
    op.execute("UPDATE study SET materials_revision = revision")
    with op.batch_alter_table("study") as table:
        table.alter_column("materials_revision", existing_type=ID, nullable=False)
        table.drop_column("materials")


def _record_sign_ins() -> None:
    with op.batch_alter_table("account") as table:
        table.drop_column("stamp")
    op.create_table(
        "sign_in",
        sa.Column("id", ID, primary_key=True),
        sa.Column(
            "account_id", ID, sa.ForeignKey("account.id", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("created_at", sa.DateTime, nullable=False),
    )


def _part_sets_from_jobs() -> None:
    with op.batch_alter_table("stimulus_set") as table:
        table.drop_constraint("fk_stimulus_set_id", type_="foreignkey")
        table.add_column(sa.Column("summary", sa.String(200)))
        table.add_column(sa.Column("job_id", ID))
        table.add_column(sa.Column("created_at", sa.DateTime))
    op.execute("""
        UPDATE stimulus_set SET
            created_at = (SELECT created_at FROM job WHERE job.id = stimulus_set.id),
            summary = (
                SELECT substr(note, 1, 200) FROM job
                WHERE job.id = stimulus_set.id AND state = 'done'
            )
    """)
    # A set that a command added had a job with no request, which never ran.
    op.execute("""
        DELETE FROM job WHERE id IN (SELECT id FROM stimulus_set)
            AND state = 'done' AND CAST(request AS TEXT) = '{}'
    """)
    op.execute("UPDATE stimulus_set SET job_id = id WHERE id IN (SELECT id FROM job)")
    with op.batch_alter_table("stimulus_set") as table:
        table.alter_column("created_at", existing_type=sa.DateTime, nullable=False)
        table.create_foreign_key(
            "fk_stimulus_set_job_id", "job", ["job_id"], ["id"], ondelete="SET NULL"
        )
    op.create_index("ix_job_state", "job", ["state"])
