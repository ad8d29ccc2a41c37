"""Sample, check, remedy: the one loop that every fit goes through."""

from dataclasses import replace
from time import monotonic

import numpy as np

from retrodict.inference.run import Run, Task
from retrodict.inference.samplers import SAMPLERS
from retrodict.inference.search import NoStartError
from retrodict.inference.workers import Workers, open_workers
from retrodict.models.problem import ExactPosterior, NoExactPosteriorError, Problem
from retrodict.validation.assembly import Findings, assemble, provenance_of
from retrodict.validation.check import Check, skipped, verdict_of
from retrodict.validation.checks import agreement
from retrodict.validation.checks.convergence import convergence_checks
from retrodict.validation.checks.faults import forward_faults
from retrodict.validation.checks.modes import mode_search
from retrodict.validation.checks.reduction import reduced_density
from retrodict.validation.checks.registry import MODEL_CHECKS
from retrodict.validation.evidence import Evidence
from retrodict.validation.ladder import climb_ladder
from retrodict.validation.options import Options
from retrodict.validation.preparation import PRIOR_DRAWS, Prepared
from retrodict.validation.result import CheckedResult
from retrodict.validation.runtime import estimate_runtime
from retrodict.validation.sample import Sample

# Past this, a random walk needs more steps than any budget here allows.
_MOST_UNKNOWNS_FOR_METROPOLIS = 100
_MOST_REFERENCE_DRAWS = 10_000


def checked_fit(problem: Problem, options: Options) -> CheckedResult:
    started = monotonic()
    rng = np.random.default_rng(options.seed)
    with open_workers(options.cores_for(problem), options.progress) as workers:
        workers.show("Reading the model")
        prepared = Prepared.of(problem)
        try:
            findings = _investigate(prepared, options, rng, workers)
        except NoStartError as error:
            message = f"No sampler could start: {error}. Look for a log or a root of zero, or data outside the support."
            findings = Findings([Check("start", "fail", None, None, message)])
        if problem.faults:
            findings.checks.append(forward_faults(problem.faults()))
        provenance = provenance_of(prepared.declared, options.method, options.seed, monotonic() - started)
        return assemble(prepared, findings, provenance)


def _investigate(
    prepared: Prepared, options: Options, rng: np.random.Generator, workers: Workers
) -> Findings:
    problem, density = prepared.problem, prepared.declared
    prior_points = density.draw_prior(PRIOR_DRAWS, rng)
    if problem.slow:
        workers = workers.expecting(estimate_runtime(prepared, options.method, options.draws))
    task = prepared.start(prior_points, options.draws, rng, workers)
    exact, why_no_exact = _exact_posterior(problem)

    def attempt(current: Task) -> tuple[Findings, Run, list[Check]]:
        sample = Sample.of(SAMPLERS[options.method](current), problem, density)
        workers.show("Checking the draws")
        findings = Findings(convergence_checks(sample), sample, exact)
        if verdict_of(findings.checks) == "fail":
            findings.checks.append(skipped("cross_check", "the chains have not converged"))
            return findings, sample.run, findings.checks
        final = _compare_with_exact(findings, sample, why_no_exact)
        _cross_check(findings, sample, replace(current, atlas=task.atlas), prepared)
        if findings.reference:
            _compare_with_exact(findings, findings.reference, why_no_exact)
        # Converged draws that miss the exact posterior are wrong, and no remedy gets another chance to hide it.
        findings.is_refuted = final.status == "fail"
        return findings, sample.run, [] if findings.is_refuted else findings.checks

    # A search that did not settle fails the fit whatever the samplers do, so no effort is spent on remedies.
    ascent = climb_ladder(task, attempt, options.deadline() if task.search.settled else None)
    findings, attempts = ascent.outcome, ascent.attempts
    assert findings.sample is not None
    failed = [check.name for check in findings.checks if check.status == "fail"]
    findings.attempts = [*attempts[:-1], replace(attempts[-1], failed=failed)]
    findings.why_stopped = (
        ascent.why_stopped if task.search.settled else "No remedy mends an unfinished search."
    )
    findings.checks.append(mode_search(task.search, density, findings.sample.parameters))
    if problem.reduction:
        findings.checks.append(reduced_density(density, task.target, task.atlas, rng))
    findings.evidence = Evidence(problem, density, task.search, findings.sample, prior_points, rng)
    trusted = verdict_of(findings.checks) != "fail"
    for check in MODEL_CHECKS:
        findings.checks.append(
            check(findings.evidence) if trusted else skipped(check.__name__, "the draws are unsound")
        )
    return findings


def _exact_posterior(problem: Problem) -> tuple[ExactPosterior | None, str]:
    if problem.exact is None:
        return None, "no exact posterior is known for this model"
    try:
        return problem.exact(), ""
    except NoExactPosteriorError as error:
        return None, f"there is no exact posterior, because {error}"


def _compare_with_exact(findings: Findings, sample: Sample, why_no_exact: str) -> Check:
    method = sample.run.method
    if findings.exact is None:
        findings.checks.append(skipped(f"{method}_vs_exact", why_no_exact))
    else:
        findings.add_comparison(method, "exact", agreement.against_exact(sample, findings.exact))
    return findings.checks[-1]


def _cross_check(findings: Findings, sample: Sample, task: Task, prepared: Prepared) -> None:
    """Compare with the first other sampler that mixes well enough to have an opinion."""
    method, too_many = sample.run.method, prepared.declared.size > _MOST_UNKNOWNS_FOR_METROPOLIS
    others = [name for name in SAMPLERS if name != method and not (name == "metropolis" and too_many)]
    # The cross-check may cost a fixed multiple of the run that it checks.
    evaluations = min(task.effort.evaluations, 30 * sample.run.evaluations)
    draws = int(np.clip(task.effort.draws, 500, _MOST_REFERENCE_DRAWS))
    task = replace(task, effort=replace(task.effort, draws=draws, evaluations=evaluations))
    for other in others:
        reference = Sample.of(SAMPLERS[other](task), prepared.problem, prepared.declared, sample.parameters)
        comparison = agreement.between_samplers(sample, reference)
        if comparison.ess >= agreement.MIN_REFERENCE_ESS and np.isfinite(comparison.z).all():
            findings.reference = reference
            findings.add_comparison(method, other, comparison)
            return
        has_fallback = findings.exact is not None or other != others[-1]
        findings.checks.append(agreement.powerless(method, other, comparison.ess, has_fallback))
