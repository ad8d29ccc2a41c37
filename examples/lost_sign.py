"""A bare PyMC model with two modes: a detector measures power, so the field's sign is lost.

python examples/lost_sign.py
retrodict fit examples/lost_sign.py --out out/sign
"""

import pymc as pm

import retrodict

with pm.Model() as model:
    field = pm.Normal("field", mu=1, sigma=3)
    pm.Normal("power", mu=field**2, sigma=0.1, observed=[4.1, 3.9, 4.05])

if __name__ == "__main__":
    result = retrodict.fit(model, seed=1)
    print(result)
    print("\nThe chance that the field is positive:", result.derive(lambda field: field > 0).draws.mean())
