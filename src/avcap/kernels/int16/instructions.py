"""Which of the processor's instructions the integer kernels use."""

from typing import NamedTuple

from numba.core.registry import cpu_target

from avcap.kernels.limits import allows


class Instructions(NamedTuple):
    name: str  # oneDNN's name for the instruction set
    feature: str  # LLVM's name for it
    lanes: int  # 32-bit values in a register
    multiply_add: str  # assembly for $0 += dot($3, $4) and $1 += dot($3, $5) on 16-bit pairs; $2 is scratch


FUSED = "vpdpwssd $4, $3, $0; vpdpwssd $5, $3, $1"
SPLIT = "vpmaddwd $4, $3, $2; vpmaddwd $5, $3, $3; vpaddd $2, $0, $0; vpaddd $3, $1, $1"
AVX512_VNNI = Instructions("AVX512_CORE_VNNI", "avx512vnni", 16, FUSED)
AVX2_VNNI = Instructions("AVX2_VNNI", "avxvnni", 8, FUSED.replace("vpdpwssd", "{vex} vpdpwssd"))
AVX2 = Instructions("AVX2", "avx2", 8, SPLIT)


def best_instructions() -> Instructions | None:
    """None if integers would be no faster than float32."""
    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    # Without VNNI, a multiply-add takes two instructions, so AVX-512 is just as fast in float32.
    has_avx512 = "+avx512bw" in features and allows("AVX512_CORE")
    choices = [AVX512_VNNI] if has_avx512 else [AVX2_VNNI, AVX2]
    return next((choice for choice in choices if f"+{choice.feature}" in features and allows(choice.name)), None)
