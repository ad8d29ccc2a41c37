"""The whole twin on a made-up sea, through the same files that a user would bring."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from retrodict import storage
from retrodict.inference.jobs import Crew
from retrodict.locating.places import Sites
from retrodict.models.inputs import Array
from retrodict.models.tsunami import synthetic
from retrodict.models.tsunami.rupture import Earthquake
from retrodict.models.tsunami.sea import SourceGrid
from retrodict.results import Design, Forecast
from retrodict.tsunami.building import build, solve
from retrodict.tsunami.event import Event
from retrodict.tsunami.siting import design
from retrodict.tsunami.twin import Twin

HOURS, MINUTES, MAGNITUDE = 2.5, 50, 8.4
STATIONS = synthetic.BUOYS | synthetic.POINTS


def true_twin() -> Twin:
    """Nature's stand-in, on a grid twice as fine as the twin's."""
    sea, sites = synthetic.basin(2), Sites(np.array(list(STATIONS)), np.array(list(STATIONS.values())))
    return solve(sea, SourceGrid.within(sea, synthetic.REGION, sea.depth.size), sites, 3600 * HOURS, 60.0, Crew())


def synthetic_event(nature: Twin, magnitude: float, rng: np.random.Generator) -> tuple[Earthquake, dict[str, Array]]:
    earthquake, uplift = synthetic.rupture(nature.source_sea, magnitude, rng)
    return earthquake, dict(zip(nature.names, nature.greens @ uplift.ravel().astype(np.float32), strict=True))


def write_inputs(folder: Path) -> None:
    sea = synthetic.basin(4)
    heights = xr.Dataset({"z": (("lat", "lon"), -sea.depth)}, {"lat": sea.lat, "lon": sea.lon})
    stations = pd.DataFrame([(name, *place) for name, place in STATIONS.items()], columns=["station", "lon", "lat"])
    places = [(f"{lon}E{-lat}S", lon, lat) for lon in (177, 178, 179) for lat in range(-24, -15)]
    sheets = {"stations.csv": stations, "candidates.csv": pd.DataFrame(places, columns=["site", "lon", "lat"])}
    files = {name: storage.as_csv(sheet) for name, sheet in sheets.items()}
    storage.write_files(folder, files | {"sea.nc": bytes(heights.to_netcdf(engine="h5netcdf"))})


def run_demo(out: Path, seed: int) -> tuple[Forecast, Design]:
    folder, rng, nature = out / "demo-inputs", np.random.default_rng(seed), true_twin()
    write_inputs(folder)
    earthquake, truth = synthetic_event(nature, MAGNITUDE, rng)
    for name in synthetic.BUOYS:
        record = pd.DataFrame(
            {"Time_s": nature.times, "Residual_m": synthetic.recorded(nature.times, truth[name], rng)}
        )
        storage.write_files(folder, {f"{name}.csv": storage.as_csv(record)})
    twin = build(folder / "sea.nc", folder / "stations.csv", source_region=synthetic.REGION, hours=HOURS)
    twin.save(out / "twin")
    epicentre = earthquake.lon, earthquake.lat
    event = Event(twin, epicentre=epicentre, magnitude=earthquake.magnitude)
    event.update([folder / f"{name}.csv" for name in synthetic.BUOYS], MINUTES)
    forecast = event.forecast(truth=truth)
    forecast.save(out)
    buoys, targets = list(synthetic.BUOYS), list(synthetic.POINTS)
    sites = design(
        twin,
        folder / "candidates.csv",
        epicentre=epicentre,
        magnitude=MAGNITUDE,
        minutes=30,
        add=2,
        buoys=buoys,
        targets=targets,
    )
    sites.save(out / "design")
    return forecast, sites
