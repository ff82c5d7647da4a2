"""`clearwood zoo`: train a deep model, or apply a trained one."""

import json
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from clearwood import zoo as models
from clearwood.cli.options import TableOptions, reads_table
from clearwood.cli.terminal import say, working
from clearwood.errors import ClearwoodWarning, ParameterError


@reads_table
def zoo(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help=f"{', '.join(models.NAMES)}; or apply.")
    ],
    reading: TableOptions,
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL [INPUT]...]", help="For apply: a model and its inputs."),
    ] = None,
    data: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="What to train on. By default, a small generated set."),
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(metavar="M", help="Take as many steps as fit in this time.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Repeatable. --set help lists them."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Decides every random choice.")] = 0,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="For the results. In training, zoo-NAME by default."),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the checkpoint in --out.")
    ] = False,
    start: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Learn on from a saved model. Classes may be new."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Train a deep model on images or text, or run a trained one: zoo apply MODEL INPUT."""
    from clearwood._checks import suggest
    from clearwood.zoo.common import settings

    paths, data, assignments = paths or [], data or [], assignments or []
    if name == "apply":
        if not paths or data or minutes is not None or resume or start:
            raise ParameterError("The form is: clearwood zoo apply MODEL [INPUT]... [--out FOLDER]")
        model = models.load(paths[0])
        vars(model).update(settings.parse(model, assignments, applying=True))
        with _plain_warnings(), working("Applying the model"):
            output = model.apply(paths[1:], out=out, seed=seed, **reading)
        return _show_output(output, as_json)
    if name not in models.NAMES:
        raise ParameterError(f"The zoo has no {name!r}. {suggest(name, [*models.NAMES, 'apply'])}")
    if paths:
        raise ParameterError(f"Put --data before {paths[0]!r}.")
    if "help" in assignments:
        return _show_settings([getattr(models, each) for each in models.NAMES[name]])
    chosen = models.class_for(name, data, assignments)
    model = chosen(**settings.parse(chosen, assignments))
    out = out or Path(f"zoo-{name}")
    try:
        with _plain_warnings(), working("Reading and preparing the data") as show:
            options: Any = {"minutes": minutes, "seed": seed, "out": out, "resume": resume}
            model.fit(data, start=start, callback=_reporter(show), **options, **reading)
    except KeyboardInterrupt:
        say("Stopped. To go on from the last checkpoint, run the same command with --resume.")
        raise typer.Exit(130) from None
    return _show_result(model, as_json)


def _show_settings(classes: list[Any]) -> None:
    from clearwood.zoo.common import settings

    for each in classes:
        print(each.__doc__.partition("\n")[0])
        print("".join(f"  {name:<24}{meaning}\n" for name, meaning in settings.describe(each)))


def _show_result(model: Any, as_json: bool) -> None:
    if as_json:
        keys = ("metrics", "margins", "scored_by", "findings", "steps", "files")
        print(json.dumps({key: getattr(model, f"{key}_") for key in keys}))
    else:
        lead = f"After {model.steps_:,} steps" if model.steps_ else "With the head alone"
        lead += ", by cross-validation" * (model.scored_by_ == "cross_validation")
        print(f"{lead}: {_figures(model.metrics_, model.margins_)}")
        if model.margins_:
            print("The figure after ± is half the width of a 95% interval.")
        print("\n  ".join(["Wrote:", *model.files_]))


def _show_output(output: Any, as_json: bool) -> None:
    from clearwood._text import printable

    if as_json:
        print(json.dumps({"metrics": output.metrics, "files": output.files, "text": output.text}))
        return
    # A model of text can write whatever its data held, a terminal's control codes too.
    shown = "\n".join(map(printable, output.text.expandtabs().split("\n")))
    sys.stdout.buffer.write((shown if sys.stdout.isatty() else output.text).encode())
    sys.stdout.flush()
    if output.metrics:
        say(f"On these inputs: {_figures(output.metrics)}")
    for path in output.files:
        say(f"Wrote {path}.")


def _figures(figures: dict[str, float], margins: dict[str, float] | None = None) -> str:
    after = {name: f" ± {margin:.2g}" for name, margin in (margins or {}).items()}
    return ", ".join(f"{name} {value:.4g}{after.get(name, '')}" for name, value in figures.items())


@contextmanager
def _plain_warnings() -> Iterator[None]:
    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        uncoloured = re.sub(r"\x1b\[\d+m", "", str(message))  # Gymnasium's come in yellow.
        for line in f"Warning: {uncoloured}".split("\n"):
            say(line)

    with warnings.catch_warnings():
        warnings.simplefilter("default", ClearwoodWarning)
        warnings.showwarning = show
        yield


def _reporter(show: Callable[[str], None]) -> Callable[[Any], None]:
    """A callback for `fit` that shows the step, the time left and the latest figures."""
    clock: list[tuple[int, float]] = []

    def report(progress: Any) -> None:
        now, step, steps = time.monotonic(), progress.step, progress.steps
        if not clock:
            say(progress.summary)
            resumed = f"Resuming at step {step:,} of {steps:,}."
            if steps:
                say(resumed if step else f"Training for {steps:,} steps.")
        if len(clock) < 2:  # The first step, which loads the kernels, is no guide to the others.
            clock.append((step, now))
            return
        left = round((now - clock[1][1]) / (step - clock[1][0]) * (steps - step))
        figures = _figures(progress.figures)
        show(f"Step {step:,} of {steps:,}, {left // 60}:{left % 60:02} left. {figures}")

    return report
