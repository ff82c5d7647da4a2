"""How every benchmark measures: in one process, in turns, after a warm-up, best time of several."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

THREADS = 2
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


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
