"""The command line. Each command imports what it needs, so that `--help` answers at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

BAD_INPUT, FAILED = 2, 3

app = typer.Typer(
    help="Bayesian inversion that checks its own answers.\n\nExit status: 0 answered, 2 bad input, 3 checks failed.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]
Seed = Annotated[int | None, typer.Option(min=0, metavar="N", help="The same seed gives the same draws.")]
Method = Annotated[str, typer.Option(metavar="NAME", help="nuts, hmc or metropolis.")]
Draws = Annotated[int, typer.Option(metavar="N", help="Draws for each of the four chains.")]
Cores = Annotated[int | None, typer.Option(metavar="N", help="Threads to use.  [default: all]")]
RemedySeconds = Annotated[float, typer.Option(metavar="S", help="Start no remedy after this long; 0 tries none.")]


@app.command()
def demo(
    out: Out = Path("out/demo"),
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Moves the samplers, not the data.")] = 1,
) -> None:
    """Fit the wave source and the diabetes data, and write their reports."""
    with _bad_input_exits():
        from retrodict.demo import run_demo

        results = run_demo(out, seed)
    _finish(list(results.values()), out / "index.html")


@app.command()
def fit(
    model: Annotated[Path, typer.Argument(metavar="MODEL.py", help="A Python file that defines `model`. It is run.")],
    out: Out,
    seed: Seed = None,
    method: Method = "nuts",
    draws: Draws = 1000,
    cores: Cores = None,
    remedy_seconds: RemedySeconds = 600,
) -> None:
    """Fit the model that a Python file defines."""
    with _bad_input_exits():
        from retrodict import api, storage
        from retrodict.model_file import read_model_file

        storage.require_room(out, storage.FIT_FILE)
        problem, _ = read_model_file(model)
        if problem.slow:
            seconds = api.estimate_seconds(problem, method=method, draws=draws)
            typer.echo(f"Evaluating the forward function should take about {max(1, seconds):,.0f} s in all.")
        result = api.fit(problem, method=method, seed=seed, draws=draws, cores=cores, remedy_seconds=remedy_seconds)
        result.save(out)
    _finish([result], out / storage.REPORT_FILE)


@app.command()
def calibrate(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL.py|wave|diabetes",
            help="A Python file that defines `model` and perhaps `simulator`, or one of the demo's studies.",
        ),
    ],
    out: Out,
    replicates: Annotated[int, typer.Option(metavar="N", help="Simulated data sets to fit.")] = 200,
    seed: Seed = None,
    method: Method = "nuts",
    draws: Draws = 500,
    cores: Cores = None,
) -> None:
    """Test on simulated data that a model's intervals mean what they say."""
    with _bad_input_exits():
        from retrodict import api, storage
        from retrodict.model_file import read_model_file
        from retrodict.models.studies import STUDIES

        storage.require_room(out, storage.CALIBRATION_FILE)
        problem, simulator = (STUDIES[model](), None) if model in STUDIES else read_model_file(Path(model))
        result = api.calibrate(
            problem,
            replicates=replicates,
            seed=seed,
            simulator=simulator,
            method=method,
            draws=draws,
            cores=cores,
        )
        result.save(out)
    _finish([result], out / storage.REPORT_FILE)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A saved fit or calibration.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write.  [default: the same folder]")] = None,
) -> None:
    """Draw a saved result's report again."""
    with _bad_input_exits():
        from retrodict import api, storage

        result = api.load(folder)
        page = result.report((out or (folder if folder.is_dir() else folder.parent)) / storage.REPORT_FILE)
    _finish([result], page)


@contextmanager
def _bad_input_exits() -> Iterator[None]:
    from retrodict.models.errors import InputError

    try:
        yield
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(BAD_INPUT) from None


def _finish(results: list[Any], page: Path) -> None:
    for result in results:
        typer.echo(f"{result!r}\n")
    typer.echo(f"Report: {page}")
    if any(result.verdict == "fail" for result in results):
        raise typer.Exit(FAILED)
