"""The tables of the experiments on distribution shift. docs/reference/tables.md explains each column."""

from deqlab.io.tables import Table

_RUN = "experiment:text variant:text seed:int"
_METRIC = f"{_RUN} probe:text level in_distribution:bool metric:text value n:int domain:text"
_EACH_EXAMPLE = "values:floats predictions:floats targets:floats test_set:text in_claim:bool groups:ints"

EXPERIMENTS = Table(
    "experiments",
    "experiment:text title:text level_name:text variants:texts policies:texts seeds:ints train_levels:floats "
    "shifted_levels:floats gram_levels:floats claim_level spurious_level min_accuracy domains:texts headline:text "
    "own_metrics:texts baseline:text descriptions:texts shifts:texts shift_level_names:texts labels:texts "
    "depth_one:text about:text planned_seeds:int same_data_as:text differences:texts caps:ints "
    "sweeps:texts test_size:int question:text supersedes:texts repeats:text",
)
RUNS = Table(
    "runs",
    f"{_RUN} status:text reason:text depth:int updates:int n_params:int n_train:int validation_accuracy "
    "kept_update:int n_frozen:int",
)
COSTS = Table(
    "costs", f"{_RUN} train_flops train_seconds cell_calls:int backward_calls:int test_flops test_calls call_flops"
)
HYPOTHESES = Table(
    "hypotheses",
    "experiment:text claim:text statement:text effect:text metric:text shift:text budget:int probe:text percent:bool "
    "scope:text levels:texts minus_variant:text minus_baseline:text seeds:ints minus_probe:text baseline_budget:int",
)
CONTRASTS = Table(
    "contrasts",
    "experiment:text contrast:text shift:text budget:int variant:text baseline:text claim:text effect ci_low ci_high "
    "covers:text seed_ci_low seed_ci_high n_seeds:int n_failed:int interim:bool p_value verdict:text reason:text "
    "reason_data:text",
)
METRICS = Table("metrics", _METRIC)
SHIFTS = Table("shifts", f"{_METRIC} shift:text")
BUDGETS = Table("budgets", f"{_METRIC} budget:int")
METRICS_BY_EXAMPLE = Table("metrics_by_example", f"{METRICS.columns} {_EACH_EXAMPLE}")
SHIFTS_BY_EXAMPLE = Table("shifts_by_example", f"{SHIFTS.columns} {_EACH_EXAMPLE}")
BUDGETS_BY_EXAMPLE = Table("budgets_by_example", f"{BUDGETS.columns} {_EACH_EXAMPLE}")
BY_EXAMPLE = {"metrics": METRICS_BY_EXAMPLE, "shifts": SHIFTS_BY_EXAMPLE, "budgets": BUDGETS_BY_EXAMPLE}
CONSTANT_CONTROL = Table("constant_control", f"{_RUN} metric:text value constant commonest_share n:int")
SNAPSHOTS = Table("snapshots", f"{_METRIC} update:int")
CURVES = Table(
    "curves",
    f"{_RUN} phase:text step:int loss iterations converged backward_iterations backward_converged "
    "validation_loss validation_accuracy scalar_names:texts scalar_values:floats",
)
SEARCH = Table(
    "search", f"{_RUN} lr weight_decay penalty status:text validation_accuracy validation_loss chosen:bool further:text"
)
SAMPLES = Table("samples", "experiment:text level example:int shape:ints pixels:floats domain:text")
STATES = Table("states", f"{_RUN} level in_distribution:bool iteration:int shape:ints pixels:floats domain:text")
COMMONEST = Table("commonest", f"{_RUN} level in_distribution:bool prediction:int share n:int domain:text")
EXAMPLES = Table("examples", f"{_RUN} level source:text target:text output:text domain:text")
MISTAKES = Table(
    "mistakes",
    f"{_RUN} level in_distribution:bool example:int shape:ints pixels:floats inputs:floats target_shape:ints "
    "targets:floats predictions:floats names:texts domain:text",
)
GRAM = Table(
    "gram",
    f"{_RUN} level step:int deviation share_deviating n:int log_deviation in_distribution:bool definition:text "
    "domain:text",
)
DETECTION = Table("detection", f"{_RUN} level in_distribution:bool metric:text value n:int domain:text")
GRAM_READINGS = Table("gram_readings", f"{GRAM.columns} reading:text")
DETECTION_READINGS = Table("detection_readings", f"{DETECTION.columns} definition:text reading:text")
