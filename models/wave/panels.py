"""What the inferred source predicts, beside what was measured."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from retrodict.models.inputs import Array
from retrodict.models.problem import Draws
from retrodict.models.tables import Table, curve_table, evenly_spaced
from retrodict.models.wave import physics
from retrodict.models.wave.survey import Survey

_NOTE = "Each thin line is one posterior draw, without noise."


def predictive_tables(survey: Survey, truth: Mapping[str, ArrayLike], draws: Draws) -> list[Table]:
    """Along the line in one dimension; otherwise at the sensors, ordered by distance from the source."""
    position = evenly_spaced(draws["position"], 1000).reshape(-1, survey.dim)
    if survey.dim == 1:
        sensor_x, x_label = survey.sensors[:, 0], "position along the line"
        x = np.linspace(min(sensor_x.min(), np.median(position)), max(sensor_x.max(), np.median(position)), 100)
        sites = x[:, None]
    else:
        sensor_x, x_label = _distances(position, survey.sensors).mean(axis=0), "distance from the source"
        x, sites = np.sort(sensor_x), survey.sensors[np.argsort(sensor_x)]
    distance = _distances(position, sites)
    true_distance = _distances(np.reshape(truth["position"], (1, -1)), sites)[0] if "position" in truth else None

    tables = []
    if peaks := survey.peaks:
        known = true_distance is not None and "amplitude" in truth
        tables.append(
            curve_table(
                "Predicted and measured peaks",
                _NOTE,
                axis_labels=(x_label, "peak amplitude"),
                x=x,
                curves=physics.peak(distance, evenly_spaced(draws["amplitude"], 1000)[:, None], peaks.damping),
                observed=(sensor_x, peaks.values, peaks.sd),
                truth=physics.peak(true_distance, truth["amplitude"], peaks.damping) if known else None,
            )
        )
    tables.append(
        curve_table(
            "Predicted and measured travel times",
            _NOTE,
            axis_labels=(x_label, "time since the origin"),
            x=x,
            curves=physics.travel_time(distance, survey.speed),
            observed=(sensor_x, survey.travel_times, survey.time_sd),
            truth=None if true_distance is None else physics.travel_time(true_distance, survey.speed),
        )
    )
    return tables


def _distances(sources: Array, sites: Array) -> Array:
    return np.linalg.norm(sources[:, None] - sites, axis=-1)
