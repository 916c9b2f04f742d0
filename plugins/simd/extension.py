"""The options of `simd`."""

from functools import partial

from cyclescope.extend import Design, Extension, InputError, Options, Parameter, Pass, Target

_BITS = (0, 8, 16, 32, 64, 128, 256, 512)
_FEWEST_REGISTERS = 8


def _design(options: Options, target: Target) -> Design:
    from cyclescope.plugins.simd.vectorise import vectorise

    if 0 < int(options["registers"]) < _FEWEST_REGISTERS:
        raise InputError(f"registers of simd must be at least {_FEWEST_REGISTERS}.")
    # It reads the code as recorded, but comes late to see what other extensions made of that.
    return Design([Pass(partial(vectorise, options), "late")])


SIMD = Extension(
    "simd",
    "A vector unit, used across loop iterations and across calls",
    _design,
    (
        Parameter("bits", 128, "the width of a vector register", (64, 128, 256, 512)),
        Parameter(
            "ops", "auto", "whose lane operations; auto goes by the target", ("auto", "neon", "rvv")
        ),
        Parameter(
            "registers",
            0,
            "vector registers; 0 for 32, or 16 in 32-bit NEON",
            minimum=0,
            maximum=256,
        ),
        Parameter("datapath", 0, "an assumed unit's bits a cycle; 0 for all", _BITS),
        Parameter("memory_bits", 0, "its path to memory; 0 for the core's word", _BITS),
        Parameter("latency", 0, "its cycles to a result; 0 for 1", minimum=0, maximum=64),
        Parameter("mul_latency", 0, "its cycles to a product; 0 for 2", minimum=0, maximum=64),
    ),
)
