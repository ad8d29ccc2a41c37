"""What the manual of release 0.1.0 promised, and the results that it saved. Later releases may only add to these."""

import pytest

from support.public_data import DATA

SAVED = DATA.parent / "format-1"


def saved(name):
    if not (SAVED / name).exists():
        pytest.skip(f"the results saved by release 0.1.0 are not in {SAVED.name}, beside the public data folder")
    return SAVED / name


_TEXT = "--decimal --encoding"
_SAMPLING = "--seed --draws --cores"
# Arguments in their order, then options.
COMMANDS = {
    "demo": "--out --seed",
    "regress": "table --out --formula --target --noise-sd --student-t --prior --noise-prior --prior-from --derive "
    f"--predict {_TEXT} --sheet {_SAMPLING}",
    "predict": f"fit table --out --interval {_TEXT} --sheet",
    "compare": "fits --out",
    "locate": "picks --out --sensors --columns --speed --speed-range --time-sd --origin-time --model-error --robust "
    f"--no-robust --bounds --decay --damping --amplitude-sd --decibels {_TEXT} --sheet {_SAMPLING} --scheduler",
    "design": "--candidates --out --add --sensors --speed --time-sd --bounds --sources --model-error --speed-sd "
    f"--known-origin --twin --epicentre --magnitude --minutes --buoys --targets --cores --scheduler --columns {_TEXT}",
    "profile": "table --x --y --error --out --where --radius --span --coefficients --robust --no-robust --prior-from "
    f"--method --certificate --compare-samplers --no-compare-samplers {_TEXT} --sheet {_SAMPLING}",
    "fit": f"model --out --method --certificate {_SAMPLING} --remedy-seconds",
    "calibrate": f"model --out --replicates --method {_SAMPLING} --scheduler",
    "certify": f"model --out --replicates --method {_SAMPLING} --scheduler",
    "report": "folder --out",
    "tsunami build": "--bathymetry --stations --source-region --hours --out --step --resolution --columns "
    f"{_TEXT} --cores --scheduler",
    "tsunami forecast": "twin records --epicentre --magnitude --out --origin --minutes --threshold --rupture-seconds "
    f"{_TEXT} --seed",
    "tsunami demo": "--out --seed",
}

_JOBS = "cores executor resume progress"
# Parameters that may be given by position, in their order; then, after the star, those that are given by name.
CALLS = {
    "fit": "problem * method certificate seed draws cores remedy_seconds progress",
    "calibrate": f"problem * replicates seed simulator method draws remedy_seconds {_JOBS}",
    "certify": f"problem * method replicates simulator seed draws {_JOBS}",
    "prepare": "problem * method certificate seed",
    "pooled_prior": "fits variable * log",
    "profile_prior": "fits coefficients *",
    "regress": "table formula * target noise_sd degrees_of_freedom prior noise_prior prior_from derive file_format "
    "seed draws cores remedy_seconds progress",
    "compare": "fits *",
    "BayesianRegressor": "* fit_intercept prior prior_sd noise_sd noise_prior degrees_of_freedom draws random_state",
    "locate": "picks sensors * columns speed speed_range time_sd origin_time model_error robust bounds decay damping "
    f"amplitude_sd decibels file_format seed draws {_JOBS}",
    "design": "sensors candidates * add speed time_sd bounds sources model_error speed_sd known_origin columns "
    "file_format",
    "fit_profile": "table * x y error where radius span coefficients robust prior method certificate "
    "compare_samplers file_format seed draws cores progress",
    "load": "folder *",
    "derive_prior": "problem function * draws seed",
    "estimate_seconds": "problem * method draws",
    "metropolis": "target start * steps burn_in proposal adapt seed",
    "MetropolisStep.__init__": "self vars * proposal adapt",
    "RandomWalk": "sd *",
    "CorrelatedWalk": "covariance *",
    "Independence": "centre covariance *",
    "MultiplicativeWalk": "sd *",
    "Problem": "model * title description exact truth labels",
    "FileFormat": "decimal encoding sheet *",
    "GridPrior": "sd spacing correlation *",
    "LinearGaussian": "responses prior in_time *",
    "LinearGaussian.update": "self sensors steps values *",
    "LinearGaussian.expect": "self sensors steps *",
    "LinearGaussian.receive": "self values *",
    "Result.summary": "self interval *",
    "Result.derive": "self function *",
    "Result.check": "self name *",
    "Result.save": "self folder *",
    "RegressionResult.predict": "self rows * interval file_format",
    "models.forward_model": "function priors data noise * gradient kind x truth title",
    "models.Noise": "sd covariance correlation degrees_of_freedom *",
    "models.linear_regression": "X y * intercept noise_sd degrees_of_freedom prior prior_mean prior_sd "
    "prior_covariance noise_prior prior_from names truth",
    "models.profile": "x y error * chords span coefficients robust prior truth labels",
    "models.Chords": "paths lengths values errors *",
    "models.wave_source": "sensors * arrival_times time_sd speed speed_range origin_time model_error robust bounds "
    "amplitudes amplitude_sd decay damping amplitude_bounds truth",
    "models.studies.wave_study": "*",
    "tsunami.build": f"bathymetry stations * source_region hours step resolution columns file_format {_JOBS}",
    "tsunami.load_twin": "twin *",
    "tsunami.forecast": "twin records * epicentre magnitude origin minutes rupture_seconds threshold file_format seed",
    "tsunami.design": "twin candidates * epicentre magnitude minutes add buoys targets columns file_format cores "
    "executor progress",
    "tsunami.Event": "twin * epicentre magnitude origin rupture_seconds",
    "tsunami.Event.update": "self records minutes *",
    "tsunami.Event.forecast": "self threshold seed *",
    "tsunami.Record": "times heights has_tide *",
}

_EVERY_RESULT = "verdict checks check report save provenance"
ATTRIBUTES = {
    "Result": f"{_EVERY_RESULT} summary derive idata parameters sheets",
    "RegressionResult": f"{_EVERY_RESULT} summary predict answers",
    "Calibration": f"{_EVERY_RESULT} coverage ranks",
    "Catalogue": f"{_EVERY_RESULT} events modes residuals posterior",
    "Design": f"{_EVERY_RESULT} chosen ranking",
    "Certificate": f"{_EVERY_RESULT} methods cases",
    "tsunami.Forecast": f"{_EVERY_RESULT} waveforms peaks uplift",
    "tsunami.Twin": "save names times greens",
    "Check": "name status value threshold message",
    "Chain": "draws acceptance",
    "BayesianRegressor": "fit predict predict_interval",
    "LinearGaussian": "mean variance source_mean source_sd",
    "models.Chords": "through_cylinder",
    "InputError": "args",
    "FailedFitError": "args",
}

_FIT = (
    "r_hat ess_bulk ess_tail divergences tree_depth energy unexplored_tails nuts_vs_exact mode_search defined_density "
    "truth_recovery posterior_predictive single_mode prior_bounds prior_contraction prior_sensitivity prior_predictive "
    "finite_deterministics"
)
CHECKS = {
    "fit": f"{_FIT} nuts_vs_metropolis metropolis_vs_exact",
    "regression": f"{_FIT} nuts_vs_metropolis reduced_density pareto_k",
    "profile": f"{_FIT} nuts_vs_hmc reduced_density measured_span bad_channels stated_errors dominant_channels",
    "simulator": "forward_faults",
    "no start": "start",
    "event": "bad_picks geometry misfit",
    "calibration": "rank_uniformity coverage failed_replicates",
    "certificate": "reference laplace_answers laplace_mean_error laplace_width_error laplace_interval_error "
    "laplace_shape_error laplace_coverage",
    "catalogue": "events_answered events_with_warnings speed_units dimension",
    "design": "worthwhile linearity mirror_images",
    "forecast": "adjoint two_routes constrained records magnitude misfit left_out source_region resolution hours",
}

_POSITION = "x y x_sd y_sd xy_corr radius95 weight"
# By kind of result and file: the columns of a CSV file, the keys of summary.json, or the groups of a netCDF file.
FILES = {
    "fit": {
        "summary.json": "format verdict checks parameters exact provenance",
        "posterior.nc": "posterior sample_stats observed_data cross_check parameters exact_density table_0",
    },
    "regression": {
        "summary.json": "format verdict checks parameters exact provenance rows intervals loo derived",
        "posterior.nc": "posterior regression_posterior formula loo",
        "predictions.csv": "row mean sd lower upper predictive_sd predictive_lower predictive_upper",
    },
    "profile": {
        "summary.json": "format verdict checks parameters provenance sheets",
        "posterior.nc": "posterior sheet_profile",
        "profile.csv": "x mean median lower upper gradient_mean gradient_median gradient_lower gradient_upper "
        "prior_share prior_speaks",
    },
    "calibration": {"summary.json": "format verdict checks replicates coverage provenance", "calibration.nc": ""},
    "certificate": {
        "certificate.nc": "sheet_methods sheet_cases",
        "methods.csv": "method verdict mean_error narrowest widest coverage least_efficiency most_drift seconds",
        "cases.csv": "case method mean_error width_error interval_error shape_error coverage worst_parameter",
    },
    "catalogue": {
        "posterior.nc": "posterior sheet_events",
        "events.csv": f"event verdict {_POSITION} origin_time origin_time_sd modes picks bad_picks method reasons",
        "modes.csv": f"event mode {_POSITION}",
        "residuals.csv": "event sensor residual chance_of_bad",
        "checks.csv": "event name status value threshold message",
    },
    "design": {
        "design.nc": "sheet_chosen sheet_ranking",
        "chosen.csv": "site x y gain_bits median_error",
        "ranking.csv": "site x y gain_bits",
    },
    "forecast": {
        "posterior.nc": "uplift sheet_forecast sheet_peaks",
        "forecast.csv": "station time_s mean lower upper",
        "peaks.csv": "station status peak peak_lower peak_upper peak_time_s peak_time_s_lower peak_time_s_upper "
        "arrival_s arrival_s_lower arrival_s_upper chance variance_removed",
    },
}
