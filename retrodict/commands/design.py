"""The command that chooses sites for new sensors."""

from pathlib import Path
from typing import Annotated

import typer

from retrodict.commands import options
from retrodict.commands.common import bad_input_exits, finish, named_values, ranges
from retrodict.commands.options import described


def design(
    candidates: Annotated[Path, described("TABLE", "Sites where a sensor could go.")],
    out: options.Out,
    speed: Annotated[float, described("V", "The wave's speed.")],
    time_sd: Annotated[float, described("S", "The noise of a pick.")],
    add: Annotated[int, described("K", "How many sites to choose.")] = 1,
    sensors: Annotated[Path | None, described("TABLE", "The sensors that there are already.")] = None,
    bounds: options.Bounds = None,
    sources: Annotated[
        Path | None, described("TABLE", "In place of bounds: likely sources, such as events.csv.")
    ] = None,
    model_error: Annotated[float, described("SHARE", "Further noise, as a share of travel time.")] = 0.01,
    speed_sd: Annotated[float, described("SD", "How uncertain the speed is.")] = 0.0,
    known_origin: Annotated[bool, typer.Option("--known-origin", help="The origin time will be known.")] = False,
    columns: options.Columns = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Choose the sites where new sensors would tell the most."""
    with bad_input_exits():
        from retrodict import designing, storage
        from retrodict.tabular.files import FileFormat

        storage.require_room(out, "design")
        result = designing.design(
            sensors,
            candidates,
            add=add,
            speed=speed,
            time_sd=time_sd,
            bounds=ranges("--bounds", bounds),
            sources=sources,
            model_error=model_error,
            speed_sd=speed_sd,
            origin_is_known=known_origin,
            columns=named_values("--columns", columns),
            file_format=FileFormat(decimal, encoding),
        )
        result.save(out)
    finish([result], out / storage.REPORT_FILE)
