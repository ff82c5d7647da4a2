"""`clearwood compile`: all machine code, ahead of time."""

from typing import Annotated

import typer

from clearwood.cli.terminal import working


def compile(
    portable: Annotated[
        bool,
        typer.Option(
            "--portable", help="For any x86 processor with AVX2, as a container's image needs."
        ),
    ] = False,
) -> None:
    """Compile all loops now, so that no later command has to. It takes a minute or two."""
    with working("Compiling") as progress:
        from clearwood.workflow.compiling import compile_all

        summary = compile_all(portable, progress)
    print(summary)
