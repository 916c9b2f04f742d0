"""The tables. docs/database.md describes them; any change needs a migration in migrations/."""

from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Float,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()


def _required(name: str, kind: Any, key: bool = False) -> Column[Any]:
    return Column(name, kind, nullable=False, primary_key=key)


def _run_id() -> Column[int]:
    return Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)


runs = Table(
    "runs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, index=True),
    _required("created", Text),  # ISO 8601, in UTC
    _required("subject", Text),
    _required("target", Text),
    _required("core", Text),
    _required("seed", Integer),
    _required("stop", Text),
    Column("exit_code", Integer),
    Column("result", Text),  # in decimal, as SQLite has no unsigned 64-bit integer
    Column("verified", Boolean),
    _required("instructions", Integer),
    _required("cycles", Integer),
    _required("stream_kept", Boolean),
    _required("message", Text),
    sqlite_autoincrement=True,  # the id of a removed run is never given to another
)

# The bulk of a run, kept apart so that listing runs reads none of it.
recordings = Table(
    "recordings",
    metadata,
    _run_id(),
    _required("launch", Text),  # profiler/runtime/launch.py, as JSON
    _required("core", Text),  # the whole core model, as JSON
    _required("notices", Text),  # a JSON list
    _required("stdout", LargeBinary),
    _required("stderr", LargeBinary),
    _required("trace", LargeBinary),  # profiler/trace/trace.py
)

stream_chunks = Table(
    "stream_chunks",
    metadata,
    _run_id(),
    _required("position", Integer, key=True),
    _required("first_instruction", Integer),
    _required("data", LargeBinary),  # profiler/trace/stream.py
)

files = Table(
    "files",
    metadata,
    _required("sha256", Text, key=True),
    _required("content", LargeBinary),  # zstd
)

run_files = Table(
    "run_files",
    metadata,
    _run_id(),
    _required("role", Text, key=True),  # program, sysroot or source
    _required("path", Text, key=True),
    Column("sha256", ForeignKey("files.sha256"), index=True),  # NULL for a folder
)

functions = Table(
    "functions",
    metadata,
    _run_id(),
    _required("address", Integer, key=True),
    _required("name", Text),
    _required("calls", Integer),
    _required("instructions", Integer),
    _required("cycles", Integer),
    _required("total_instructions", Integer),
    _required("total_cycles", Integer),
    _required("stack_bytes", Integer),
)

regions = Table(
    "regions",
    metadata,
    _run_id(),
    _required("position", Integer, key=True),
    _required("name", Text),
    _required("address", Integer),  # of its function
    _required("calls", Integer),
    _required("instructions", Integer),
    _required("cycles", Integer),
    _required("stack_bytes", Integer),
    _required("inputs", Text),  # a JSON object of hexadecimal strings
    _required("outputs", Text),
)

mix = Table(
    "mix", metadata, _run_id(), _required("class", Text, key=True), _required("count", Integer)
)

mnemonics = Table(
    "mnemonics",
    metadata,
    _run_id(),
    _required("mnemonic", Text, key=True),
    _required("count", Integer),
)

estimates = Table(
    "estimates",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), nullable=False, index=True),
    _required("created", Text),
    _required("extensions", Text),  # separated by spaces
    _required("core", Text),
    Column("region", Text),
    _required("baseline_cycles", Integer),
    _required("cycles", Integer),
    _required("speedup", Float),
    _required("evidence", Text),
    Column("area_ge", Integer),
    _required("report", Text),  # what `whatif --json` printed
    sqlite_autoincrement=True,
)

sweeps = Table(
    "sweeps",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("name", Text),
    Column("origin", Text, nullable=False, unique=True),  # the study's file, and its variables
    _required("started", Text),
    _required("finished", Boolean),
    _required("study", Text),  # the file's tables, as JSON
    _required("outline", Text),  # the sweep's Outline, as JSON
    sqlite_autoincrement=True,
)

# What a sweep asks for. A point is still to do while no result has its fingerprint.
sweep_points = Table(
    "sweep_points",
    metadata,
    Column("sweep_id", ForeignKey("sweeps.id", ondelete="CASCADE"), primary_key=True),
    _required("position", Integer, key=True),
    _required("part", Text),
    _required("operation", Text),
    _required("build", Text),
    _required("is_reference", Boolean),
    _required("core", Text),
    _required("extensions", Text),  # separated by spaces
    _required("seed", Integer),
    Column("region", Text),
    _required("fingerprint", Text),
)

# Shared by all sweeps. The fingerprint is a hash of everything that decides the result.
sweep_results = Table(
    "sweep_results",
    metadata,
    _required("fingerprint", Text, key=True),
    Column("run_id", ForeignKey("runs.id", ondelete="SET NULL"), index=True),
    Column("cycles", Integer),
    Column("instructions", Integer),
    Column("area_ge", Integer),
    Column("evidence", Text),
    Column("error", Text),
    _required("report", Text),  # the point's Measure, as JSON
)

sweep_runs = Table(
    "sweep_runs",
    metadata,
    _required("fingerprint", Text, key=True),  # of the binary, its input and the recorder
    Column("run_id", ForeignKey("runs.id", ondelete="CASCADE"), nullable=False, index=True),
)
