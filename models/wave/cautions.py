"""What a located source's owner should look at: bad picks, a poor fit, and weak geometry."""

import numpy as np

from retrodict.models.problem import Caution, Draws
from retrodict.models.regions import regions_of
from retrodict.models.wave.residuals import residuals_of
from retrodict.models.wave.survey import Arrivals, Survey

DISTRUSTED = 0.5
_MOST_ELONGATION = 5.0
_MOST_MISFIT = 0.1


def cautions(survey: Survey, names: list[str], draws: Draws) -> list[Caution]:
    found = [_geometry(draws)] if survey.dim > 1 else []
    if arrivals := survey.arrivals:
        residuals = residuals_of(arrivals, draws)
        if survey.robust:
            bad = [names[i] for i in np.flatnonzero(residuals.chance_of_bad > DISTRUSTED)]
            finding = f"These picks are probably bad: {', '.join(bad)}." if bad else "No pick is distrusted."
            found.append(Caution("bad_picks", len(bad), 0, finding, "They were given almost no weight."))
        if survey.robust or arrivals.sd is None or arrivals.model_error is None:
            found.append(_misfit(arrivals, float(np.median(np.abs(residuals.seconds)))))
    return found


def _geometry(draws: Draws) -> Caution:
    spreads, axes = np.linalg.eigh(regions_of(draws["position"])[0].covariance)
    ratio = float(np.sqrt(spreads[-1] / spreads[0]))
    finding = (
        f"The position is {ratio:.1f} times less certain along its worst direction, "
        f"mostly {'xyz'[int(np.abs(axes[:, -1]).argmax())]}, than along its best."
    )
    advice = "It is weakly constrained that way. Sensors on other sides of the source would help."
    return Caution("geometry", ratio, _MOST_ELONGATION, finding, advice)


def _misfit(arrivals: Arrivals, residual: float) -> Caution:
    """Fitted noise can absorb any misfit, so the predictive check cannot see one."""
    spread = 20 * float(arrivals.times.std())  # far above the noise, even for a source as far from every sensor
    share = residual / (min(arrivals.crossing, spread) if spread else arrivals.crossing)
    finding = f"The median residual is {share:.2%} of the time over which the wave reaches the sensors."
    advice = "The picks do not look like one wave at this speed. Check the units of the speed, times and positions."
    return Caution("misfit", share, _MOST_MISFIT, finding, advice)
