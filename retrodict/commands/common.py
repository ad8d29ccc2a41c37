"""What commands share: reading option values, reaching a cluster, and ending."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

BAD_INPUT, FAILED = 2, 3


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


def named_values(option: str, texts: list[str] | None) -> dict[str, str]:
    """From texts such as "a=1,b=2"."""
    values = {}
    for part in (part for text in texts or () for part in text.split(",")):
        name, _, value = (piece.strip() for piece in part.partition("="))
        if not (name and value) or name.lower() in values:
            raise typer.BadParameter(f"{part!r}: write NAME=VALUE, once for each name.", param_hint=option)
        values[name.lower()] = value
    return values


def span(option: str, text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise typer.BadParameter(f"{text!r}: write two numbers as LOW:HIGH.", param_hint=option) from None
    return low, high


def ranges(option: str, texts: list[str] | None) -> dict[str, tuple[float, float]]:
    return {name: span(option, text) for name, text in named_values(option, texts).items()}


@contextmanager
def open_executor(scheduler: str | None) -> Iterator[Executor | None]:
    from retrodict.models.errors import InputError

    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install retrodict with its extra: 'retrodict[dask]'.") from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


def finish(results: list[Any], page: Path) -> None:
    for result in results:
        typer.echo(f"{result!r}\n")
    typer.echo(f"Report: {page}")
    if any(result.verdict == "fail" for result in results):
        raise typer.Exit(FAILED)
