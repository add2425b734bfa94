"""How far a classifier's predictions collapse onto one class at each level."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from deqlab.experiments.shift.tables import COMMONEST
from deqlab.io.tables import Row


def commonest_predictions(by_example: pa.Table) -> Iterator[Row]:
    """Yield the rows of `commonest`, from those of `metrics_by_example` that have one predicted class an example."""
    is_accuracy = pc.and_(pc.equal(by_example["metric"], "accuracy"), pc.equal(by_example["probe"], "native"))
    rows = by_example.filter(pc.and_(is_accuracy, pc.is_valid(by_example["predictions"])))
    described = rows.drop_columns(["values", "predictions", "targets"]).to_pylist()
    for row, listed in zip(described, rows["predictions"], strict=True):
        classes, counts = np.unique(listed.values.to_numpy(), return_counts=True)
        # A task may call it accuracy when a real number is close enough.
        if np.all(classes % 1 == 0):
            found = {"prediction": int(classes[counts.argmax()]), "share": counts.max() / counts.sum()}
            yield COMMONEST.pick(row) | found
