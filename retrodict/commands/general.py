"""Commands that work for any model."""

from pathlib import Path
from typing import Annotated

import typer

from retrodict.commands.common import bad_input_exits, finish
from retrodict.commands.options import Cores, Draws, Method, Out, RemedySeconds, Seed


def demo(
    out: Out = Path("out/demo"),
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Moves the samplers, not the data.")] = 1,
) -> None:
    """Fit the wave source and the diabetes data, and write their reports."""
    with bad_input_exits():
        from retrodict.demo import run_demo

        results = run_demo(out, seed)
    finish(list(results.values()), out / "index.html")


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
    with bad_input_exits():
        from retrodict import api, storage
        from retrodict.model_file import read_model_file

        storage.require_room(out, "fit")
        problem, _ = read_model_file(model)
        if problem.slow:
            seconds = api.estimate_seconds(problem, method=method, draws=draws)
            typer.echo(f"Evaluating the forward function should take about {max(1, seconds):,.0f} s in all.")
        result = api.fit(problem, method=method, seed=seed, draws=draws, cores=cores, remedy_seconds=remedy_seconds)
        result.save(out)
    finish([result], out / storage.REPORT_FILE)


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
    with bad_input_exits():
        from retrodict import api, storage
        from retrodict.model_file import read_model_file
        from retrodict.models.studies import STUDIES

        storage.require_room(out, "calibration")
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
    finish([result], out / storage.REPORT_FILE)


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Any saved result.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write.  [default: the same folder]")] = None,
) -> None:
    """Draw a saved result's report again."""
    with bad_input_exits():
        from retrodict import results, storage

        result = results.load(folder)
        page = result.report((out or (folder if folder.is_dir() else folder.parent)) / storage.REPORT_FILE)
    finish([result], page)
