"""Writes the C header through which a program uses custom instructions, under GCC or Clang."""

import re
from pathlib import Path

from cyclescope.profiler.rewrite.execute.encoding import Encoded, Encoding
from cyclescope.profiler.zig import cached_build

HEADER = "cyclescope_custom.h"


def header_text(encoding: Encoding) -> str:
    functions = "\n".join(map(_function, encoding.instructions))
    return f"""\
/* Custom instructions. Cyclescope wrote this file: run the program with the same extensions.
 *
 * An operand that an instruction overwrites is passed by address. Its first other result is
 * returned. A register of the unit itself is no argument: it has _set and _get functions. */
#ifndef CYCLESCOPE_CUSTOM_H
#define CYCLESCOPE_CUSTOM_H

#if !defined(__riscv) || __riscv_xlen != {encoding.bits}
#error "these instructions are for {encoding.bits}-bit RISC-V"
#endif

typedef __UINT{encoding.bits}_TYPE__ cs_word;

__asm__(".ident \\"{encoding.mark}\\"");

{functions}
#endif
"""


def header_folder(encoding: Encoding) -> Path:
    """A folder that holds the header, and whose name changes with it, as build caches need."""
    text = header_text(encoding)

    def write(folder: Path) -> None:
        folder.mkdir()
        (folder / HEADER).write_text(text)

    return cached_build("include", [text], write)


def _function(encoded: Encoded) -> str:
    datapath = encoded.datapath
    name = "cs_" + re.sub(r"\W", "_", datapath.name)
    general = [place for place in datapath.inputs if place in encoded.fields]
    outputs = [place for place in datapath.outputs if place in encoded.fields]
    fresh = [place for place in outputs if place not in general]
    # The prefix keeps an operand's name clear of C's keywords and the program's macros.
    spelled = {
        place: f"cs_{place[1:]}" if place in general else f"cs_result{place[1:]}"
        for place in encoded.fields
    }
    pointers = [place for place in outputs if place not in fresh[:1]]
    arguments = [*general, *fresh[1:]]
    # Results go through variables of their own: GCC copies an operand that lies behind a pointer.
    result = {place: f"cs_new{number}" for number, place in enumerate(outputs)}
    written = [
        f'[{encoded.fields[p]}] "{"+" if p in general else "="}r"({result[p]})' for p in outputs
    ]
    read = [
        f'[{encoded.fields[p]}] "rJ"((cs_word)({spelled[p]}))' for p in general if p not in outputs
    ]
    constants = [f"cs_{name}" for name, _ in datapath.logic.immediates]
    volatile = " __volatile__" if datapath.state else ""
    assembly = f'__asm__{volatile}("{_directive(encoded)}" : {", ".join(written)} : '
    body = [f"cs_word {result[p]}{f' = *({spelled[p]})' * (p in general)};" for p in outputs]
    body.append(assembly + ", ".join([*read, f'[bits] "i"({_immediate(encoded)})']) + ");")
    body += [f"*({spelled[place]}) = {result[place]};" for place in pointers]
    define = f"#define CS_HAS_{name[3:].upper()} 1\n"
    if constants:  # a function's argument is no constant unless the compiler optimises
        listed = ", ".join([*(spelled[place] for place in arguments), *constants])
        body += [f"{result[place]};" for place in fresh[:1]]
        lines = "".join(f"    {line} \\\n" for line in body)
        return f"{define}#define {name}({listed}) __extension__({{ \\\n{lines}}})\n"
    listed = ", ".join(f"cs_word {'*' * (p in pointers)}{spelled[p]}" for p in arguments) or "void"
    body += [f"return {result[place]};" for place in fresh[:1]]
    lines = "".join(f"    {line}\n" for line in body)
    returns = "cs_word" if fresh else "void"
    head = f"static __inline__ __attribute__((always_inline)) {returns} {name}({listed})"
    return f"{define}{head}\n{{\n{lines}}}\n"


def _directive(encoded: Encoded) -> str:
    used = set(encoded.fields.values())
    rd, rs1, rs2, rs3 = (f"%z[{f}]" if f in used else "zero" for f in ("rd", "rs1", "rs2", "rs3"))
    start = f"{encoded.opcode:#x}, {encoded.funct3}"
    if encoded.free_bits == 12:
        return f".insn i {start}, {rd}, {rs1}, %[bits]"
    if encoded.free_bits == 7:
        return f".insn r {start}, %[bits], {rd}, {rs1}, {rs2}"
    return f".insn r4 {start}, %[bits], {rd}, {rs1}, {rs2}, {rs3}"


def _immediate(encoded: Encoded) -> str:
    parts = [
        f"((cs_{name}) - {values.start}) / {values.step} << {low}"
        for name, values, low, _ in encoded.immediates
    ]
    packed = " | ".join(parts) or "0"
    return f"(({packed}) ^ 2048) - 2048" if parts and encoded.free_bits == 12 else packed
