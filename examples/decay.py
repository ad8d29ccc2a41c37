"""A PyTensor forward model with fitted noise, and a derived quantity.

python examples/decay.py
retrodict fit examples/decay.py --out out/decay
"""

import numpy as np
import pymc as pm

import retrodict
from retrodict.models import Noise, forward_model

minutes = np.linspace(0, 30, 25)


def activity(initial, rate, background):
    # NumPy's elementary functions accept PyTensor variables, so this is traced and differentiated.
    return initial * np.exp(-rate * minutes) + background


truth = {"initial": 80.0, "rate": 0.15, "background": 5.0}
measured = np.random.default_rng(1).normal(activity(**truth), 2.0)

model = forward_model(
    activity,
    priors={
        "initial": pm.LogNormal.dist(np.log(100), 0.5),
        "rate": pm.LogNormal.dist(np.log(0.1), 0.5),
        "background": pm.Normal.dist(0, 10),
    },
    data=measured,
    noise=Noise(sd=pm.LogNormal.dist(np.log(2), 0.7)),
    x=minutes,
    truth=truth,
    title="Radioactive decay",
)


def half_life(rate):
    return np.log(2) / rate


if __name__ == "__main__":
    result = retrodict.fit(model, seed=1)
    print(result)
    print(
        "\nHalf-life in minutes, before the data:",
        retrodict.derive_prior(model, half_life, seed=1).summary(),
        sep="\n",
    )
    print("and after:", result.derive(half_life).summary(), sep="\n")
