"""The columns of every table, and its Parquet file."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from deqlab.core.errors import InputError
from deqlab.io.files import atomic

FORMAT_VERSION = 1

Row = dict[str, Any]
_TYPES = {
    "text": pa.string(),
    "int": pa.int64(),
    "float": pa.float64(),
    "bool": pa.bool_(),
    "texts": pa.list_(pa.string()),
    "ints": pa.list_(pa.int64()),
    "floats": pa.list_(pa.float64()),
}
_RUN = "experiment:text variant:text seed:int"
_PAIR = "dataset:text architecture:text"

# A column without a type holds floats. docs/tables.md explains each one.
_COLUMNS = {
    "experiments": "experiment:text title:text level_name:text variants:texts policies:texts seeds:ints "
    "train_levels:floats shifted_levels:floats gram_levels:floats claim_level spurious_level min_accuracy",
    "runs": f"{_RUN} status:text reason:text depth:int updates:int n_params:int n_train:int validation_accuracy",
    "metrics": f"{_RUN} probe:text level in_distribution:bool metric:text value n:int",
    "curves": f"{_RUN} phase:text step:int loss iterations converged",
    "search": f"{_RUN} lr weight_decay penalty status:text validation_accuracy validation_loss chosen:bool",
    "samples": "experiment:text level example:int shape:ints pixels:floats",
    "examples": f"{_RUN} level source:text target:text output:text",
    "gram": f"{_RUN} level step:int deviation share_deviating n:int log_deviation in_distribution:bool definition:text",
    "detection": f"{_RUN} level in_distribution:bool metric:text value n:int",
    "constants": f"{_PAIR} constants:text n_params:int c_data c_state c_out c_params c_loss l_x l_psi l_hat l_loss",
    "bounds": f"{_PAIR} constants:text form:text n_samples:int n_params:int delta l_x l_hat l_loss c_out c_params "
    "c_loss bound actual_params:bool",
    "gaps": f"{_PAIR} weights:text seed:int n_samples:int gap rms_gap n_subsamples:int n_held_out:int converged "
    "accuracy psnr",
    "reconstructions": f"{_PAIR} method:text radius psnr loss gap converged n_samples:int bound c_loss",
    "ct_images": f"{_PAIR} method:text radius example:int shape:ints pixels:floats",
    "certificates": f"{_PAIR} prior:text n_samples:int kl delta empirical_error empirical_error_upper certificate "
    "test_error name:text features:text draws:int delta_pac_bayes delta_monte_carlo",
    "claims": "claim:text experiment:text variant:text dataset:text architecture:text effect ci_low ci_high "
    "n_seeds:int verdict:text reason:text holds_above holds_below target_half_width seeds_needed:int in_paper:bool",
}


def schema(name: str) -> pa.Schema:
    columns = (column.partition(":") for column in _COLUMNS[name].split())
    return pa.schema([(column, _TYPES[kind or "float"]) for column, _, kind in columns])


def from_rows(name: str, rows: Iterable[Row]) -> pa.Table:
    """Build a table. A column that a row lacks is null, and a key that is no column is left out."""
    return pa.Table.from_pylist(list(rows), schema(name))


def write_table(path: Path, table: pa.Table, provenance: Mapping[str, str]) -> None:
    metadata = {"deqlab": json.dumps({"format_version": FORMAT_VERSION, **provenance})}
    with atomic(path) as temporary, temporary.open("wb") as file:
        pq.write_table(table.replace_schema_metadata(metadata), file, compression="zstd")


def read_table(path: Path) -> pa.Table:
    with path.open("rb") as file:
        table = pq.ParquetFile(file).read()
    version = json.loads(table.schema.metadata[b"deqlab"])["format_version"]
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}: upgrade deqlab to read it")
    return table.replace_schema_metadata(None)
