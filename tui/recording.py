"""Recording a run from inside: pick a workload, fill in its options, and watch."""

import os
import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING

from cyclescope.api.manage import check_name
from cyclescope.api.record import record
from cyclescope.db.runs import RunSummary
from cyclescope.profiler.errors import InputError
from cyclescope.profiler.spec import parse_integer
from cyclescope.tui.dialogs import Choice, Field, Form, Picker
from cyclescope.tui.jobs import checkpoint

if TYPE_CHECKING:
    from cyclescope.tui.app import Browser

_LEVELS = ("O0", "O1", "O2", "O3", "Os", "Oz")


def picker(app: "Browser") -> Picker:
    def choices() -> list[Choice]:
        workloads = {each.name: each for each in app.registry.workloads.values()}
        _ = app.registry.core_files
        return [Choice(name, name, each.summary) for name, each in workloads.items()]

    def picked(subject: str) -> object:
        return app.push_screen(_form(app, {"Subject": subject}))

    return Picker(
        "Record", choices, picked, "Pick a workload, or type the path of an ELF or C file"
    )


def _form(app: "Browser", values: Mapping[str, str]) -> Form:
    workload = app.registry.workloads.get(values["Subject"].partition(":")[0].lower())
    options = ", ".join(each.name for each in workload.parameters) if workload else ""
    subject = "A workload, an ELF, or C and assembly files."
    if workload and options:
        subject += f" Add options as {workload.name}:key=value. Its keys are {options}."
    cores = sorted(app.registry.core_files)
    fields = [
        ("Subject", subject, "", ()),
        ("Core", f"A file, or {', '.join(cores)}.", "the target's own", cores),
        ("Target", "Such as rv32imc_zbb or armv7e-m.", "the core's or the ELF's", ()),
        ("Optimise", f"{', '.join(_LEVELS)}. Leave it empty for an ELF.", "O2", _LEVELS),
        ("Seed", "Decides the inputs and the guest's randomness.", "0", ()),
        ("Call", "A function, then its arguments: 7 hex:00ff random:32 out:32", "main", ()),
        ("Name", "What to call the run.", "the subject's", ()),
    ]
    filled = [Field(name, meaning, values.get(name, ""), *rest) for name, meaning, *rest in fields]  # type: ignore[arg-type]
    return Form("Record", filled, lambda typed: _start(app, typed), "Record")


def _start(app: "Browser", values: Mapping[str, str]) -> None:
    """What can be checked at once is, so that the form stays open."""
    whole = os.path.expanduser(values["Subject"])
    subject = [whole] if os.path.exists(whole) else _words(values["Subject"])
    call, *arguments = _words(values["Call"]) or [""]
    check_name(values["Name"] or None)
    try:
        seed = parse_integer(values["Seed"] or "0")
    except ValueError:
        raise InputError(f"the seed must be a whole number, not '{values['Seed']}'.") from None
    lane = object()  # of its own, so that it does not replace another recording

    def progress(instructions: int) -> None:
        checkpoint(f"{instructions // 10**6:,} M instructions")

    def work() -> tuple[int, list[RunSummary]]:
        checkpoint("building")
        profile = record(
            *map(os.path.expanduser, subject),
            core=values["Core"] or None,
            target=values["Target"] or None,
            opt=values["Optimise"] or None,
            seed=seed,
            name=values["Name"] or None,
            call=call or None,
            args=arguments,
            db=app.store.path,
            plugins=app.plugins,
            progress=progress,
        )
        return profile.id, app.store.runs()

    def failed(error: BaseException) -> None:
        if isinstance(error, InputError) and app.screen is app.runs_screen:
            form = _form(app, values)
            form.problem = str(error)
            app.push_screen(form)
        else:
            app.report(error)

    label = f"Recording {values['Subject']}"
    job = app.jobs.start(app, label, work, lambda got: _done(app, *got), failed=failed, lane=lane)
    # A run that had ended already is stored all the same, so the list is read again.
    job.on_cancel = lambda: app.jobs.start(
        app, "Cancelling", app.store.runs, app.runs_screen.take, lane=lane
    )


def _done(app: "Browser", run_id: int, runs: list[RunSummary]) -> None:
    """It opens by itself only if the user is still waiting for it."""
    app.runs_screen.clear_filter()
    app.runs_screen.take(runs, run_id)
    summary = next(run for run in runs if run.id == run_id)
    if app.screen is app.runs_screen:
        app.call_next(app.open_run, summary)
    else:
        app.tell(f"Recorded run {run_id}, {summary.name}.")


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise InputError(f"cannot read '{text}': {str(error).lower()}.") from None
