"""Calibrating a model that cannot simulate itself, because its prior is partly a Potential.

python examples/potential_with_simulator.py
retrodict calibrate examples/potential_with_simulator.py --out out/calibration
"""

import numpy as np
import pymc as pm

import retrodict

with pm.Model() as model:
    # A log-normal prior on the rate, written out by hand.
    rate = pm.HalfFlat("rate")
    pm.Potential("prior", -0.5 * (np.log(rate) - 1) ** 2 - np.log(rate))
    pm.Poisson("counts", rate, observed=[3, 1, 4])


def simulator(rng):
    rate = rng.lognormal(1, 1)
    return {"rate": rate, "counts": rng.poisson(rate, 3)}


if __name__ == "__main__":
    print(retrodict.calibrate(model, simulator=simulator, replicates=100, seed=1))
