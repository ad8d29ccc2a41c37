"""A certified estimator on new profiles, beside this project's own warm NUTS on the same problem."""

import data
import numpy as np
from harness import middle, show, timed

import retrodict
from retrodict.models import profile


def answer(estimator, y):
    estimate = estimator.estimate({"y": y})
    return estimate.verdict, estimate.mean("profile"), estimate.sd("profile")


def run():
    for count, coefficients in ((40, 50), (400, 100)):
        offline = [retrodict.fit(profile(**data.profile(count), coefficients=coefficients)) for _ in range(10)]
        settings = {"prior": retrodict.profile_prior(offline), "robust": False}
        problem = profile(**data.profile(count), **settings)
        certificate, cost = timed(retrodict.certify, problem, method="importance", replicates=10)
        size = f"{count} points, {coefficients} coefficients"
        show(f"`certify`, 11 data sets: profile, {size}", cost, note=certificate.verdict)
        estimator, fast, slow, errors, covered = (
            retrodict.prepare(problem, method="importance", certificate=certificate),
            [],
            [],
            [],
            0,
        )
        for _ in range(5):
            shot = data.profile(count)
            result, cost = timed(retrodict.fit, profile(**shot, **settings))
            runs = [timed(answer, estimator, y) for y in [*(data.profile(count)["y"] for _ in range(9)), shot["y"]]]
            (verdict, mean, sd), draws = runs[-1][0], result.idata["posterior"]["profile"].to_numpy()
            slow, fast, covered = [*slow, cost], fast + [cost for _, cost in runs], covered + (verdict == "pass")
            errors.append([np.abs(mean - draws.mean((0, 1))) / draws.std((0, 1)), np.abs(sd / draws.std((0, 1)) - 1)])
        worst = np.max(errors, axis=(0, 2))
        note = f"means within {worst[0]:.2f} sd, widths within {worst[1]:.0%}; {covered} of 5 covered"
        show(f"Certified reweighted Laplace: profile, {size}", middle(fast), {"own warm NUTS": middle(slow)}, note=note)
