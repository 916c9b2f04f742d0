"""QEMU as the independent count of what ran."""

import functools
import io
import subprocess
from collections import Counter
from dataclasses import dataclass

from elftools.elf.elffile import ELFFile

from cyclescope.profiler.image.elf import Image
from tests.support.tools import require


@dataclass
class QemuRun:
    status: int
    stdout: bytes
    by_address: Counter
    by_function: Counter  # by QEMU's own reading of the symbols


def user_emulator(target):
    """QEMU 7.2 aborts with any M-profile -cpu, so Thumb code runs on its default CPU."""
    return f"qemu-riscv{target.bits}" if target.isa == "riscv" else f"qemu-{target.isa}"


@functools.lru_cache(4)
def symbols_of(elf):
    """By name. `Image` would refuse the host's own executables."""
    table = ELFFile(io.BytesIO(elf)).get_section_by_name(".symtab")
    return {symbol.name: symbol for symbol in table.iter_symbols()}


def with_inputs(elf, inputs):
    """The ELF with global buffers filled in, so that it needs nothing but an emulator."""
    parsed, patched = ELFFile(io.BytesIO(elf)), bytearray(elf)
    for name, content in inputs.items():
        symbol = symbols_of(elf)[name]
        assert len(content) <= symbol["st_size"]
        (offset,) = parsed.address_offsets(symbol["st_value"])
        patched[offset : offset + len(content)] = content
    return bytes(patched)


def run_user(elf, folder, options=(), argv=()):
    path = folder / "program"
    path.write_bytes(elf)
    path.chmod(0o755)
    emulator = user_emulator(Image(elf, "guest").target)
    return _logged(emulator, [*options, "-0", "program", path, *argv], folder)


def run_system(emulator, machine, elf, folder, options=()):
    path = folder / "firmware.elf"
    path.write_bytes(elf)
    quiet = ["-display", "none", "-monitor", "none", "-nic", "none", "-no-reboot"]
    return _logged(emulator, ["-M", machine, *quiet, *options, "-kernel", path], folder)


def _logged(emulator, arguments, folder):
    """With one instruction to a block and no chaining, the log has a line for each."""
    log = folder / "qemu.log"
    command = [require(emulator), "-singlestep", "-d", "exec,nochain", "-D", log, *arguments]
    done = subprocess.run(
        command, env={}, stdin=subprocess.DEVNULL, capture_output=True, timeout=300, check=False
    )
    with log.open("rb") as file:
        lines = Counter(file)
    log.unlink()
    by_address, by_function = Counter(), Counter()
    for line, count in lines.items():
        if line.startswith(b"Trace"):
            state, _, name = line.decode().partition("[")[2].partition("]")
            by_address[int(state.split("/")[1], 16)] += count
            by_function[name.strip()] += count
    return QemuRun(done.returncode, done.stdout, by_address, by_function)


def by_address(flow):
    """Our own count of each instruction."""
    counts = Counter()
    for link in flow.links:
        for op in flow.blocks[link.block].ops:
            counts[op.address] += link.count
    return counts
