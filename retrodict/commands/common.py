"""Options and endings that commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

BAD_INPUT, FAILED = 2, 3

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]
Seed = Annotated[int | None, typer.Option(min=0, metavar="N", help="The same seed gives the same draws.")]
Method = Annotated[str, typer.Option(metavar="NAME", help="nuts, hmc or metropolis.")]
Draws = Annotated[int, typer.Option(metavar="N", help="Draws for each of the four chains.")]
Cores = Annotated[int | None, typer.Option(metavar="N", help="Threads to use.  [default: all]")]
RemedySeconds = Annotated[float, typer.Option(metavar="S", help="Start no remedy after this long; 0 tries none.")]


@contextmanager
def bad_input_exits() -> Iterator[None]:
    from retrodict.models.errors import FailedFitError, InputError

    try:
        yield
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(BAD_INPUT) from None
    except FailedFitError as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(FAILED) from None


def finish(results: list[Any], page: Path) -> None:
    for result in results:
        typer.echo(f"{result!r}\n")
    typer.echo(f"Report: {page}")
    if any(result.verdict == "fail" for result in results):
        raise typer.Exit(FAILED)
