"""Commands for regression on a table."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from retrodict.commands.common import bad_input_exits, finish
from retrodict.commands.options import Cores, Decimal, Draws, Encoding, Out, Seed, Sheet, TableFile, described

PREDICTIONS_FILE = "predictions.csv"


def regress(
    table: TableFile,
    out: Out,
    formula: Annotated[str | None, described("TEXT", "Such as 'log(y) ~ a + b + a:b'.")] = None,
    target: Annotated[
        str | None, described("COLUMN", "In place of a formula: explain this by all other columns.")
    ] = None,
    noise_sd: Annotated[
        str | None, described("SD|COLUMN", "Known noise: a number, or a column.  [default: fitted]")
    ] = None,
    student_t: Annotated[
        float | None, described("DF", "Student-t noise with these degrees of freedom, such as 4.")
    ] = None,
    prior: Annotated[
        list[str] | None, described("PRIOR", "'weak', 'flat', or 'NAME=normal(MEAN, SD)', which may be repeated.")
    ] = None,
    noise_prior: Annotated[str | None, described("PRIOR", "Such as 'half-normal(10)' or 'half-cauchy(2.5)'.")] = None,
    prior_from: Annotated[Path | None, described("DIR", "An earlier fit, whose posterior becomes the prior.")] = None,
    derive: Annotated[
        list[str] | None, described("TEXT", "A function of coefficients, such as 'a / b'. Repeatable.")
    ] = None,
    predict: Annotated[Path | None, described("TABLE", f"New rows, for {PREDICTIONS_FILE}.")] = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
    seed: Seed = None,
    draws: Draws = 1000,
    cores: Cores = None,
) -> None:
    """Fit a checked regression to a table, beside the classical one."""
    with bad_input_exits():
        from retrodict import regression, storage
        from retrodict.models.errors import InputError
        from retrodict.tabular.files import FileFormat
        from retrodict.tabular.numbers import is_number

        storage.require_room(out, "fit")
        if prior_from and prior_from.resolve() == out.resolve():
            raise InputError("--out would overwrite the fit that --prior-from names. Choose another folder.")
        if predict:
            _protect([table, predict], out)
        result = regression.regress(
            table,
            formula,
            target=target,
            noise_sd=float(noise_sd) if noise_sd and is_number(noise_sd) and "," not in noise_sd else noise_sd,
            degrees_of_freedom=student_t,
            prior=_read_priors(prior or ["weak"]),
            noise_prior=noise_prior,
            prior_from=prior_from,
            derive=derive or (),
            file_format=FileFormat(decimal, encoding, sheet),
            seed=seed,
            draws=draws,
            cores=cores,
        )
        result.save(out)
        _remove_stale_predictions(out)
        if predict and result.verdict != "fail":
            _write_predictions(result.predict(predict, file_format=FileFormat(decimal, encoding)), result, out)
    finish([result], out / storage.REPORT_FILE)


def predict(
    fit: Annotated[Path, typer.Argument(metavar="FIT", help="A folder that `regress` wrote.")],
    table: TableFile,
    out: Out,
    interval: Annotated[float, described("P", "The probability inside each interval.")] = 0.95,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
) -> None:
    """Predict new rows from a saved regression."""
    with bad_input_exits():
        from retrodict.models.errors import InputError
        from retrodict.results import RegressionResult, load
        from retrodict.tabular.files import FileFormat

        _protect([table], out)
        result = load(fit)
        if not isinstance(result, RegressionResult):
            raise InputError(f"{fit} was not written by regress, so it has no formula to apply to new rows.")
        predictions = result.predict(table, interval=interval, file_format=FileFormat(decimal, encoding, sheet))
        _write_predictions(predictions, result, out)


def compare(
    fits: Annotated[list[Path], typer.Argument(metavar="FIT...", help="Two or more folders that `regress` wrote.")],
    out: Annotated[Path | None, described("DIR", "Also write comparison.html and comparison.json there.")] = None,
) -> None:
    """Rank saved regressions by leave-one-out prediction."""
    with bad_input_exits():
        import pandas as pd

        from retrodict import regression, storage
        from retrodict.analysis.loo import comparison_table
        from retrodict.models.tables import text_table
        from retrodict.reports.pages import tables_page
        from retrodict.results import load

        ranking = regression.compare({str(fit): fit for fit in fits})
        table = comparison_table(ranking)
        typer.echo(f"{ranking.round(1).to_string()}\n\n{table.note}")
        if out:
            saved = {name: load(name) for name in ranking.index}
            cells = pd.DataFrame(
                [(name, fit.title, ", ".join(fit.parameters.index)) for name, fit in saved.items()],
                columns=["Fit", "Model", "Parameters"],
            )
            introduction = "Each row of the data is predicted from the others."
            page = tables_page(
                "comparison", "Which fit predicts best?", introduction, [table, text_table("The fits", "", cells)]
            )
            files = {
                "comparison.html": page.encode(),
                "comparison.json": ranking.to_json(orient="index", indent=2).encode(),
            }
            storage.write_files(out, files)


def _read_priors(texts: list[str]) -> Any:
    from retrodict.models.errors import InputError

    if len(texts) == 1 and "=" not in texts[0]:
        return texts[0].lower()
    priors = {}
    for text in texts:
        match = re.fullmatch(r"\s*(.+?)\s*=\s*normal\s*\(([^,]+),([^,]+)\)\s*", text, re.IGNORECASE)
        if not match or match[1] in priors:
            raise InputError(
                f"--prior {text!r}: write NAME=normal(MEAN, SD) once for each coefficient, or 'flat' alone."
            )
        priors[match[1]] = (match[2], match[3])
    return priors


def _protect(tables: list[Path], out: Path) -> None:
    from retrodict.models.errors import InputError

    for table in tables:
        if not table.is_file():
            raise InputError(f"There is no file {table}.")
        if table.resolve() == (out / PREDICTIONS_FILE).resolve():
            raise InputError(f"The predictions would overwrite {table}. Choose another folder.")


def _remove_stale_predictions(out: Path) -> None:
    """They belonged to the fit that has just been replaced. A file that this program did not write is left alone."""
    file = out / PREDICTIONS_FILE
    if file.is_file() and file.read_bytes().startswith(b"row,mean,sd,lower,upper,predictive_sd,"):
        file.unlink()


def _write_predictions(predictions: Any, result: Any, out: Path) -> None:
    from retrodict import storage
    from retrodict.analysis.study import recipe_of

    storage.write_files(out, {PREDICTIONS_FILE: predictions.to_csv().encode()})
    empty = predictions["mean"].isna().sum()
    typer.echo(
        f"Predictions of {recipe_of(result).target[0]} for {len(predictions):,} rows: {out / PREDICTIONS_FILE}"
        + (f" ({empty:,} left empty, for missing values)" if empty else "")
    )
