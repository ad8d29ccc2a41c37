"""Problems built from public data sets: NIST's nonlinear regressions, and posteriordb.

The data are not part of the project. RETRODICT_DATA names their folder; tests skip where it is absent.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest

from retrodict.models import forward_model

DATA = Path(os.environ.get("RETRODICT_DATA", Path(__file__).parents[3] / "shared" / "data"))


def read(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in the public data folder (set RETRODICT_DATA)")
    return pd.read_csv(DATA / name)


def _two_peaks(b, x):
    return b[0] * np.exp(-b[1] * x) + sum(b[i] * np.exp(-((x - b[i + 1]) ** 2) / b[i + 2] ** 2) for i in (2, 5))


def _three_cycles(b, x):
    cycles = [(12, b[1], b[2]), (b[3], b[4], b[5]), (b[6], b[7], b[8])]
    return b[0] + sum(c * np.cos(2 * np.pi * x / p) + s * np.sin(2 * np.pi * x / p) for p, c, s in cycles)


NIST_CURVES = {
    "Misra1a": lambda b, x: b[0] * (1 - np.exp(-b[1] * x)),
    "Misra1b": lambda b, x: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda b, x: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Gauss1": _two_peaks,
    "Gauss2": _two_peaks,
    "Gauss3": _two_peaks,
    "Kirby2": lambda b, x: (b[0] + b[1] * x + b[2] * x**2) / (1 + b[3] * x + b[4] * x**2),
    "ENSO": _three_cycles,
    "MGH17": lambda b, x: b[0] + b[1] * np.exp(-x * b[3]) + b[2] * np.exp(-x * b[4]),
    "Thurber": lambda b, x: (b[0] + b[1] * x + b[2] * x**2 + b[3] * x**3) / (1 + b[4] * x + b[5] * x**2 + b[6] * x**3),
    "BoxBOD": lambda b, x: b[0] * (1 - np.exp(-b[1] * x)),
    "Eckerle4": lambda b, x: b[0] / b[1] * np.exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "MGH09": lambda b, x: b[0] * (x**2 + x * b[1]) / (x**2 + x * b[2] + b[3]),
}


class NistSet:
    """Priors Normal(start2, 3 max(|start1|, |start2|)), and the certified noise."""

    def __init__(self, name):
        table = read(f"nist/nonlinear/{name}.csv")
        self.name, self.curve = name, NIST_CURVES[name]
        self.x, self.y = table.x.to_numpy(float), table.y.to_numpy(float)
        self.certified = read("nist/nonlinear/certified.csv").query("dataset == @name").set_index("parameter")
        self.noise_sd = read("nist/nonlinear/index.csv").set_index("dataset").residual_sd[name]
        self.prior_mean = self.certified.start2.to_numpy()
        self.prior_sd = 3 * self.certified[["start1", "start2"]].abs().max(axis=1).to_numpy()

    def problem(self):
        names = list(self.certified.index)
        priors = dict(zip(names, map(pm.Normal.dist, self.prior_mean, self.prior_sd), strict=True))
        return forward_model(lambda **b: self.curve([b[n] for n in names], self.x), priors, self.y, self.noise_sd)


def kidiq():
    data = read("posteriordb/kidiq/data.csv")
    X = np.column_stack([np.ones(len(data)), data.mom_hs, data.mom_iq, data.mom_hs * data.mom_iq])
    with pm.Model() as model:
        beta = pm.Flat("beta", shape=4)
        pm.Normal("y", X @ beta, pm.HalfCauchy("sigma", 2.5), observed=data.kid_score.to_numpy(float))
    return model


def sblrc():
    data = read("posteriordb/sblrc/data.csv")
    with pm.Model() as model:
        beta = pm.Normal("beta", 0, 10, shape=5)
        pm.Normal("y", data.drop(columns="y").to_numpy() @ beta, pm.HalfNormal("sigma", 10), observed=data.y)
    return model


def eight_schools(centred=False):
    data = read("posteriordb/eight_schools/data.csv")
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, shape=8)
        else:
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("eta", shape=8))
        pm.Normal("y", theta, data.sigma.to_numpy(float), observed=data.y.to_numpy(float))
    return model


def hudson_lynx_hare(steps_a_year=4):
    """Lotka-Volterra by fourth-order Runge-Kutta, on the logs of the populations."""
    data = read("posteriordb/hudson_lynx_hare/data.csv")
    h = 1 / steps_a_year

    def step(prey, predator, a, b, c, d):
        def rates(u, v):
            return a - b * pt.exp(v), d * pt.exp(u) - c

        stages = [rates(prey, predator)]
        for part in (h / 2, h / 2, h):
            stages.append(rates(prey + part * stages[-1][0], predator + part * stages[-1][1]))
        (u1, v1), (u2, v2), (u3, v3), (u4, v4) = stages
        return prey + h / 6 * (u1 + 2 * u2 + 2 * u3 + u4), predator + h / 6 * (v1 + 2 * v2 + 2 * v3 + v4)

    with pm.Model() as model:
        theta = pm.TruncatedNormal("theta", [1, 0.05, 1, 0.05], [0.5, 0.05, 0.5, 0.05], lower=0)
        start = pt.log(pm.LogNormal("z_init", np.log(10), 1, shape=2))
        paths = pytensor.scan(
            step,
            outputs_info=[start[0], start[1]],
            non_sequences=[theta[i] for i in range(4)],
            n_steps=steps_a_year * (len(data) - 1),
            return_updates=False,
        )
        yearly = pt.concatenate([start[None], pt.stack(paths, axis=1)[steps_a_year - 1 :: steps_a_year]])
        pm.Normal(
            "pelts",
            yearly,
            pm.LogNormal("sigma", -1, 1, shape=2),
            observed=np.log(data[["hare", "lynx"]]).values,
        )
    return model


POSTERIORDB = {model.__name__: model for model in (kidiq, sblrc, eight_schools, hudson_lynx_hare)}
