"""A simulator in plain NumPy, with no gradient, and measurements that include an outlier.

python examples/cooling_rod.py
retrodict fit examples/cooling_rod.py --method metropolis --out out/rod
"""

import numpy as np
import pymc as pm
from scipy.linalg import solve_banded

import retrodict
from retrodict.models import Noise, forward_model

CELLS, STEP_SECONDS, STEPS = 15, 20.0, 8
CELL_METRES = 0.01


def tip_temperature(diffusivity, bath):
    """A rod at 20 C has one end put in a bath. Implicit finite differences give the other end's temperature."""
    ratio = diffusivity * STEP_SECONDS / CELL_METRES**2
    bands = np.outer([-ratio, 1 + 2 * ratio, -ratio], np.ones(CELLS))
    bands[1, -1] -= ratio  # the tip is insulated
    temperature, readings = np.full(CELLS, 20.0), []
    for _ in range(STEPS):
        temperature[0] += ratio * bath
        temperature = solve_banded((1, 1), bands, temperature, check_finite=False)
        readings.append(temperature[-1])
    return np.array(readings)


truth = {"diffusivity": 1.1e-4, "bath": 90.0}
measured = np.random.default_rng(2).normal(tip_temperature(**truth), 0.3)
measured[4] += 1.5

model = forward_model(
    tip_temperature,
    priors={"diffusivity": pm.LogNormal.dist(np.log(1e-4), 0.7), "bath": pm.Normal.dist(80, 15)},
    data=measured,
    noise=Noise(sd=0.3, degrees_of_freedom=4),
    x=STEP_SECONDS * np.arange(1, STEPS + 1),
    truth=truth,
    title="Heat along a rod",
)

if __name__ == "__main__":
    print(f"This should take about {retrodict.estimate_seconds(model, method='metropolis'):.0f} s.")
    print(retrodict.fit(model, method="metropolis", seed=1))
