"""IREE's targets: what runs the code of each, and which flags go against it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from e2e import this_cpu


class Target(NamedTuple):
    drivers: Sequence[str]
    """The first is the default."""
    device: str
    """Its name in `--iree-hal-target-device`."""
    prefixes: Sequence[str]
    """The word after `--iree-` in its own flags."""


# `local-sync` has one thread, so no race in miscompiled code can vary a result.
LOCAL_DRIVERS = ("local-sync", "local-task")
TARGETS = {
    "llvm-cpu": Target(LOCAL_DRIVERS, "local", ["llvmcpu"]),
    "vmvx": Target(LOCAL_DRIVERS, "local", ["vmvx"]),
    "vulkan-spirv": Target(["vulkan"], "vulkan", ["vulkan"]),
    "cuda": Target(["cuda"], "cuda", ["cuda"]),
    "rocm": Target(["hip", "amdgpu"], "hip", ["rocm", "hip"]),
    "metal-spirv": Target(["metal"], "metal", ["metal"]),
}
_CHOOSING_FLAGS = ("iree-hal-target-backends", "iree-hal-local-target-device-backends")
# What each level adds to the one before, as Linux names it.
_X86_LEVELS = {
    "x86-64-v2": "cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3",
    "x86-64-v3": "abm avx avx2 bmi1 bmi2 f16c fma movbe xsave",
    "x86-64-v4": "avx512bw avx512cd avx512dq avx512f avx512vl",
}
_SAME = {"arm64": "aarch64", "amd64": "x86_64"}


def driver_for(target: str, driver: str) -> str:
    """`driver` may be empty for the default, or choose a device, as `vulkan://1` does."""
    if target not in TARGETS:
        if not driver:
            raise ValueError(f"the target {target} needs a `driver`")
        return driver
    drivers = TARGETS[target].drivers
    if driver and driver.partition("://")[0] not in drivers:
        fitting = " or ".join(drivers)
        raise ValueError(f"the driver {driver} cannot run code for {target}; that takes {fitting}")
    return driver or drivers[0]


def check_flags(target: str, flags: Sequence[str]) -> None:
    """IREE would compile for both targets and run either, or ignore the other target's flag."""
    own = TARGETS.get(target, Target((), "", ()))
    foreign = [p for name, other in TARGETS.items() if name != target for p in other.prefixes]
    for name, value in _options(flags):
        chosen = set(re.findall(r"(?:^|[,=])([a-z][\w-]*)(?![\w-]*=)", value))
        if (
            (name in _CHOOSING_FLAGS and chosen != {target})
            or (name == "iree-hal-target-device" and own.device and chosen != {own.device})
            or name.startswith(tuple(f"iree-{prefix}-target" for prefix in foreign))
        ):
            raise ValueError(
                f"--{name}={value} contradicts the target {target}; "
                "a variant chooses another with `target`"
            )


def check_cpu(flags: Sequence[str]) -> None:
    """Code for another would fail when it is run, as if the compiler were at fault."""
    for name, value in _options(flags):
        if name == "iree-llvmcpu-target-cpu" and (missing := _missing_features(value)):
            raise ValueError(f"this CPU cannot run code for {value}: it lacks {', '.join(missing)}")
        if name == "iree-llvmcpu-target-triple":
            here, there = this_cpu().architecture, value.partition("-")[0]
            if _SAME.get(there, there) not in (here, ""):
                raise ValueError(
                    f"this {here} CPU cannot run code for {value}; `e2e bundle` compiles the "
                    "tests here for a machine that can"
                )


def chosen_device(driver: str, devices: Sequence[tuple[str, str]]) -> str:
    """Given the path and the name of each, the name of that of a driver such as `cuda://1`."""
    wanted = driver.partition("://")[2].partition("?")[0] or "0"
    return next((name for n, (path, name) in enumerate(devices) if wanted in (str(n), path)), "")


def _options(flags: Sequence[str]) -> Iterator[tuple[str, str]]:
    """LLVM takes one dash or two, and a value after `=` or as the next word."""
    for flag, following in zip(flags, [*flags[1:], ""], strict=False):
        name, equals, value = flag.lstrip("-").partition("=")
        yield name, value if equals else following


def _missing_features(cpu: str) -> list[str]:
    levels = [level for level in _X86_LEVELS if cpu in _X86_LEVELS and level <= cpu]
    architecture, _, present = this_cpu()
    if architecture == "x86_64" and not present:
        return []  # The system does not tell.
    return [each for level in levels for each in _X86_LEVELS[level].split() if each not in present]
