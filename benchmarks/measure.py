"""How every benchmark measures: in one process, in turns, after a warm-up, best time of several."""

import platform
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding

THREADS = 2
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def processor() -> str:
    """Its name, and the compiler's name for its design, since a virtual machine's says little."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.machine()} ({binding.get_host_cpu_name()})"


def held_to_avx2() -> dict[str, str]:
    """The environment variables that keep a new process from AVX-512, which most laptops lack.

    LightGBM, XGBoost, CatBoost and polars have no such switch.
    """
    if not binding.get_host_cpu_features().get("avx512f"):
        return {}
    found = np.show_config("dicts")["SIMD Extensions"]["found"]
    return {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "+avx2,+fma",
        "NPY_DISABLE_CPU_FEATURES": " ".join(n for n in found if "512" in n or n == "X86_V4"),
        "OPENBLAS_CORETYPE": "Haswell",
        "ATEN_CPU_CAPABILITY": "avx2",  # This and the next two are PyTorch's.
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    }


def race(
    runners: dict[str, Callable[[], Any]], repeats: int = 3
) -> tuple[dict[str, float], dict[str, Any]]:
    """Each runner's best time in seconds, and its last result. The first turn is the warm-up."""
    best = dict.fromkeys(runners, float("inf"))
    results = {}
    for _ in range(repeats):
        for name, runner in runners.items():
            time.sleep(0.05)  # Lets the last runner's spinning threads fall asleep.
            start = time.perf_counter()
            results[name] = runner()
            best[name] = min(best[name], time.perf_counter() - start)
    return best, results


def report(
    work: str,
    figure: float,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    detail: str = "",
) -> None:
    """Print one figure beside its target."""
    met = (at_least is None or figure >= at_least) and (at_most is None or figure <= at_most)
    target = f">= {at_least}" if at_least is not None else f"<= {at_most}"
    verdict = "" if at_least is at_most is None else f"{target:<9} {'met' if met else 'SHORT'}"
    print(f"{work:<62} {figure:>8.3g}  {verdict:<16} {detail}", flush=True)


def times(best: dict[str, float]) -> str:
    """The times of a race, for `report`'s detail."""
    return ", ".join(f"{name} {seconds * 1000:.4g} ms" for name, seconds in best.items())
