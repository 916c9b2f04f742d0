"""The list of stored runs."""

from cyclescope.api.common import FilePath
from cyclescope.db.connection import database_path
from cyclescope.db.runs import RunList, RunSummary


def runs(*, db: FilePath | None = None) -> list[RunSummary]:
    """Every run in the database, oldest first."""
    return RunList(database_path(db)).runs()
