"""Records a run and stores it."""

import secrets
import signal
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cyclescope.api.common import FilePath, several, storable
from cyclescope.api.manage import check_name
from cyclescope.api.opened import OpenRun
from cyclescope.api.prepare import Argument, Prepared, RunOptions, prepare
from cyclescope.api.registry import Registry
from cyclescope.api.show import Profile, profile_of
from cyclescope.db.connection import database_path
from cyclescope.db.runs import RunSummary, now
from cyclescope.db.store import RegionProfile, Store, StoredRun
from cyclescope.profiler import record as recorder
from cyclescope.profiler.blame import blaming
from cyclescope.profiler.errors import CheckError, StoreError
from cyclescope.profiler.record import Outcome, Progress
from cyclescope.profiler.runtime.guest import Guest
from cyclescope.profiler.timing.catalog import dump_core
from cyclescope.profiler.timing.support import check_core
from cyclescope.profiler.workload import Region

_QUICKLY_TIMED = 500_000_000  # instructions; after Ctrl-C nobody wants to wait for more


def record(
    *subject: FilePath,
    core: FilePath | None = None,
    target: str | None = None,
    opt: str | None = None,
    include: Iterable[FilePath] = (),
    define: Iterable[str] = (),
    seed: int = 0,
    name: str | None = None,
    call: str | None = None,
    args: Iterable[Argument] = (),
    argv: Iterable[str] = (),
    regions: Iterable[str] = (),
    extensions: Iterable[str] = (),
    max_instructions: int | None = None,
    sysroot: FilePath | None = None,
    mmio: Iterable[str] = (),
    uart: Iterable[int | str] = (),
    timer: Iterable[int | str] = (),
    db: FilePath | None = None,
    plugins: Iterable[FilePath] = (),
    progress: Progress | None = None,
) -> Profile:
    """Run a workload, an ELF file, or C and assembly files; store the run; return its profile.

    The arguments are the options of `cyclescope run`: `args` is --arg (and also takes bytes),
    `extensions` is --with, and `argv` is what follows `--`. A guest that faults, or gives a wrong
    answer, is stored and returned too, so look at `Profile.ok`. `progress` is told the instructions
    so far, and interrupts the run by returning True.
    """
    options = RunOptions(
        *(subject, core, target, opt, include, define, seed, call, args, argv, extensions),
        *(max_instructions, sysroot, mmio, uart, timer),
    )
    store, registry = Store(database_path(db)), Registry(plugins)
    check_name(name)
    prepared = prepare(options, registry)
    guest = Guest(prepared.subject.image, prepared.launch, prepared.sysroot)
    wanted = wanted_regions(prepared, guest, several(regions))
    store.check_writable()
    with deferring_interrupt() as interrupted:
        recording = recorder.record(
            guest, lambda count: interrupted.is_set() or bool(progress and progress(count))
        )
        notices = check_core(prepared.core, recording.flow, explicit=core is not None)
        stored = stored_run(prepared, guest, recording, wanted, name)
        outcome = recording.outcome
        hurried = outcome.stop == "interrupted" and outcome.instructions > _QUICKLY_TIMED
        opened = OpenRun(store, registry, stored, prepared.core, notices, hurried)
        return save_run(store, stored, profile_of(opened))


@contextmanager
def deferring_interrupt() -> Iterator[threading.Event]:
    """Ctrl-C ends the run at a block boundary, and is raised once the run is stored."""
    interrupted = threading.Event()
    ours = threading.current_thread() is threading.main_thread()
    if not (ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler):
        yield interrupted
        return
    signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if interrupted.is_set():
        raise KeyboardInterrupt


def wanted_regions(prepared: Prepared, guest: Guest, named: Sequence[str]) -> list[Region]:
    image, call = prepared.subject.image, prepared.launch.call
    regions = list(prepared.subject.program.regions if call is None else ())
    if call is not None:
        buffers = {buffer.name: buffer.name for buffer in guest.buffers}
        regions.append(Region(call, call, outputs=buffers))
    known = {region.name for region in regions}
    regions += [Region(name, name) for name in dict.fromkeys(named) if name not in known]
    if image.interpreter is None:  # or else a name may be a library's, which is not loaded yet
        for region in regions:
            image.symbols.function(region.function)
    return regions


def _located(region: Region, guest: Guest) -> RegionProfile:
    """The region with its address and buffers. Its figures come from the profile."""
    modules = guest.machine.code.modules
    holders = (each for each in modules if each.image.symbols.has_function(region.function))
    module = next(holders, modules[0])
    address = module.image.symbols.function(region.function).address + module.bias
    inputs, outputs = _read(guest, region.inputs), _read(guest, region.outputs)
    if region.function == guest.launch.call:
        inputs = {each.name: each.initial.hex() for each in guest.buffers if not each.is_output}
        outputs = {name: value for name, value in outputs.items() if value != inputs.get(name)}
    return RegionProfile(region.name, address, 0, 0, 0, 0, inputs, outputs)


def _read(guest: Guest, buffers: Mapping[str, str]) -> dict[str, str]:
    return {label: guest.read_buffer(symbol).hex() for label, symbol in buffers.items()}


def verdict(prepared: Prepared, guest: Guest, outcome: Outcome) -> tuple[bool | None, str]:
    """Whether a workload's answers are right, and what went wrong with the run if anything did."""
    check = prepared.subject.program.check if prepared.launch.call is None else None
    if outcome.message or outcome.exit_code:
        message = outcome.message or f"the guest exited with status {outcome.exit_code}."
        return (None if check is None else False), message
    return check_answers(prepared, guest.read_buffer)


def check_answers(prepared: Prepared, read: Callable[[str], bytes]) -> tuple[bool | None, str]:
    """The verdict on a run that ended well. `read` gives a global buffer as the run left it."""
    check = prepared.subject.program.check if prepared.launch.call is None else None
    if check is None:
        return None, ""
    try:
        with blaming(f"the check of workload {prepared.subject.name}"):
            check(read)
    except CheckError as error:
        return False, f"{prepared.subject.name} gave a wrong answer: {error}"
    return True, ""


def stored_run(
    prepared: Prepared,
    guest: Guest,
    recording: recorder.Recording,
    regions: Sequence[Region],
    name: str | None,
) -> StoredRun:
    subject, outcome = prepared.subject, recording.outcome
    verified, message = verdict(prepared, guest, outcome)
    summary = RunSummary(
        id=0,
        name=storable(name or subject.name),
        created=now(),
        subject=subject.description,
        target=subject.target.name,
        core=prepared.core.spec,
        seed=prepared.launch.seed,
        stop=outcome.stop,
        exit_code=outcome.exit_code,
        verified=verified,
        instructions=outcome.instructions,
        cycles=0,
        message=storable(message),
    )
    located = [_located(region, guest) for region in regions]
    sources = {storable(path): text for path, text in subject.program.sources.items()}
    return StoredRun(summary, recording, dump_core(prepared.core), located, sources)


def save_run(store: Store, stored: StoredRun, profile: Profile) -> Profile:
    """Returns the profile with the run's id."""
    summary = replace(stored.summary, cycles=profile.cycles)
    stored = replace(stored, summary=summary, regions=profile.regions)
    figures = profile.functions, profile.mix, profile.mnemonics
    try:
        return replace(profile, id=store.add_run(stored, *figures))
    except StoreError as error:
        rescue = Store(Path(tempfile.gettempdir(), f"cyclescope-{secrets.token_hex(8)}.db"))
        try:
            rescue.add_run(stored, *figures)
        except StoreError:
            rescue.path.unlink(missing_ok=True)
            raise error from None
        raise StoreError(f"{error} The run was stored in {rescue.path} instead.") from error
