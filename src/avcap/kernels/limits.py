"""The environment variables by which a user limits or turns off the tuned code."""

import os
import platform

# oneDNN's names for the instruction sets without bfloat16, oldest first. Any other name counts as no limit.
LEVELS = ("SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX2_VNNI_2", "AVX512_CORE", "AVX512_CORE_VNNI")
ATEN_LEVELS = {"default": "SSE41", "avx2": "AVX2_VNNI_2"}


def wants_plain() -> bool:
    return os.environ.get("AVCAP_PLAIN", "").lower() not in ("", "0", "false", "no", "off")


def tunes_cpu() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64") and not wants_plain()


def allows(instruction_set: str) -> bool:
    onednn = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")
    aten = ATEN_LEVELS.get(os.environ.get("ATEN_CPU_CAPABILITY", ""), "")
    return _rank(instruction_set) <= min(_rank(onednn.upper()), _rank(aten))


def _rank(instruction_set: str) -> int:
    return LEVELS.index(instruction_set) if instruction_set in LEVELS else len(LEVELS)
