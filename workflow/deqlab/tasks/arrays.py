"""A task made from a user's NumPy arrays."""

import functools
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.lib import format as npy
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray
from pydantic import Field, model_validator
from torch import Tensor

from deqlab.core.errors import InputError
from deqlab.tasks.duplicates import fingerprints, first_copies
from deqlab.tasks.examples import Examples
from deqlab.tasks.names import listed
from deqlab.tasks.rows import DomainTask, EncodedInputs, SourceRows
from deqlab.tasks.rows.dependence import DependenceCheck, ask_for_split, order_of_dates
from deqlab.tasks.rows.encoding import TOO_EXTREME, first_extreme, varies
from deqlab.tasks.rows.splits import Indices
from deqlab.tasks.targets import UNSCORED

# A model file's header holds 100 MB, and up to three numbers for each entry of an input.
_MOST_STORED_ENTRIES = 1_000_000
# Wider inputs are pixels or embeddings, and no table that an identifier could have slipped into.
_MOST_COLUMNS = 100


class Arrays(DomainTask):
    """Learn from the arrays in an .npz file, each with a row for each example. It has the options of `DomainTask`.

    Attributes:
        inputs, target: The names of the two arrays. With `kind: segmentation` the target has a label at each position.
        standardise: Fit a mean and a deviation to `each` entry of an input, to all `together`, or to `none`. By
            default flat inputs get the first, and inputs with more axes, such as images, the second.
        max_norm: An input whose Euclidean norm is then larger is scaled down to this.
        unscored: In a segmentation, the label of positions that do not count.
        all_or_nothing: In a segmentation, make `accuracy` say whether all of an example's labels are right, and not
            what share of them is.
    """

    inputs: str = "x"
    target: str = "y"
    standardise: Literal["each", "together", "none"] | None = None
    max_norm: float | None = Field(default=None, gt=0)
    unscored: int = UNSCORED
    all_or_nothing: bool = False

    @model_validator(mode="after")
    def _check_segmentation_options(self) -> Self:
        if self.kind != "segmentation" and (self.unscored != UNSCORED or self.all_or_nothing):
            raise ValueError(
                "`unscored` and `all_or_nothing` are for a label at each position: set `kind: segmentation`"
            )
        return self

    def score(self, outputs: Tensor, batch: Examples) -> dict[str, Tensor]:
        scores = super().score(outputs, batch)
        if self.kind == "segmentation" and not self.all_or_nothing:
            return {"accuracy": scores["token_accuracy"]}
        return scores

    def input_bound(self) -> float:
        """The largest norm in the file would say nothing of new examples, so the bound is enforced, not measured."""
        if self.standardise != "none" or self.max_norm is None:
            raise ValueError(
                "a bound needs inputs of limited size that were prepared without looking at the examples. "
                "Set `standardise: none`, and `max_norm` to the norm that larger inputs are scaled down to."
            )
        self._refuse(self.inputs, np.isnan(self.read_inputs()), "NaN, and a bound forbids filling in the training mean")
        return self.max_norm

    def read(self) -> SourceRows:
        inputs, rows = self._read_examples()
        rows = replace(rows, fingerprints=fingerprints(inputs), split_by=self._read_split_by(len(inputs)))
        if self.split is None:
            self._refuse_dependent_rows(inputs, rows)
        return rows

    def _read_examples(self) -> tuple[NDArray[Any], SourceRows]:
        if len({self.inputs, self.target, self.domain}) < 3:
            raise InputError("`inputs`, `target` and `domain` must differ")
        with self._open() as archive:
            inputs = self._array(archive, "inputs", self.inputs)
            targets = self._column(archive, "target", self.target, len(inputs))
            domains = _as_rows(self._column(archive, "domain", self.domain, len(inputs))) if self.domain else None
        if inputs.dtype.kind == "U":
            raise InputError(f"{self.source}: the inputs {self.inputs!r} hold text, and must be numbers.")
        if domains is not None and domains.ndim > 1:
            raise InputError(f"{self.source}: the domain {self.domain!r} must have one name in each row.")
        if self.kind == "segmentation":
            return inputs, self._labelled_positions(inputs, targets, domains)
        targets = _as_rows(targets)
        if targets.dtype.kind in "iuf":
            targets = targets.astype(np.float64)
            if targets.ndim > 1 and self.kind != "regression" and np.isin(targets, (0, 1)).all():
                targets = self._from_one_hot(targets)
        inputs = inputs[:, None] if inputs.ndim == 1 else inputs
        return inputs, SourceRows(targets, domains, functools.partial(self._encode, inputs))

    def _read_split_by(self, count: int) -> Indices | None:
        name = self.split_column("group") or self.split_column("time")
        if name is None:
            return None
        if name in (self.inputs, self.target, self.domain):
            raise InputError(f"`split` names {name!r}, which is also the `inputs`, the `target` or the `domain`.")
        with self._open() as archive:
            values = _as_rows(self._column(archive, "split", name, count))
        if values.ndim > 1:
            raise InputError(f"{self.source}: {name!r}, which `split` names, must have one value in each row.")
        if self.split_column("group") or values.dtype.kind != "U":
            return np.unique(values, return_inverse=True)[1]
        order = order_of_dates(pd.Series(values), f"{self.source}, array {name!r}")
        if order is None:
            raise InputError(f"{self.source}: {name!r} must hold numbers, datetime64 or dates such as 2024-01-31.")
        return order

    def _refuse_dependent_rows(self, inputs: NDArray[Any], rows: SourceRows) -> None:
        is_table = inputs.ndim == 2 and inputs.shape[1] <= _MOST_COLUMNS
        places = range(inputs.shape[1] if is_table else 0)
        columns = {f"{self.inputs}[:, {place}]": pd.Series(inputs[:, place], dtype=float) for place in places}
        others = self._other_columns(len(inputs))
        # Their fingerprints tell the rows of wider inputs apart.
        whole = {} if is_table else {self.inputs: pd.Series(first_copies(rows.fingerprints))}
        targets = rows.targets.reshape(len(inputs), -1)[:, 0]
        dependence = DependenceCheck(self.source, others | columns | whole, targets, rows.domains)
        dependence.refuse_random_split(others, inputs=columns)
        counter = next(filter(dependence.leaks_target, columns), None)
        name = counter or dependence.first_that_determines_target(columns)
        if name:
            raise InputError(
                f"{self.source}: {name} may number the rows or their groups, and gives {self.target!r} away. "
                "Move it to an array of its own, or give the task `split: random` if it is a real input."
            )

    def _other_columns(self, count: int) -> dict[str, pd.Series]:
        """Return the arrays that no option names, and that have one value for each example."""
        columns = {}
        with self._open() as archive:
            for name in (name for name in archive.files if name not in (self.inputs, self.target, self.domain)):
                shape, dtype = _header(archive, name)
                if shape not in ((count,), (count, 1)):
                    continue
                if dtype.hasobject:
                    sign = "may say whose rows belong together, and is a pickle: save it with .astype(str)"
                    raise InputError(ask_for_split(self.source, name, sign, "group"))
                values = archive[name].ravel()
                columns[name] = pd.Series(values if dtype.kind in "iuf" else values.astype(str))
        return columns

    def read_inputs(self) -> NDArray[Any]:
        with self._open() as archive:
            return self._array(archive, "inputs", self.inputs)

    def _labelled_positions(
        self, inputs: NDArray[Any], labels: NDArray[Any], domains: NDArray[Any] | None
    ) -> SourceRows:
        # Either may lack the axis of a single channel.
        labels = labels[:, 0] if labels.ndim > 2 and labels.shape[1] == 1 else labels
        inputs = inputs[:, None] if inputs.shape == labels.shape else inputs
        if labels.ndim < 2 or inputs.shape[2:] != labels.shape[1:]:
            raise InputError(
                f"{self.source}: {self.inputs!r} has shape {inputs.shape} and {self.target!r} {labels.shape}. "
                "Segmentation needs inputs (examples, channels, *positions) and labels (examples, *positions)."
            )
        if labels.dtype.kind == "U":
            raise InputError(f"{self.source}: the labels {self.target!r} hold text. Number the classes.")
        self._refuse(self.target, labels % 1 != 0, "not made of whole numbers, as classes are")
        labels = labels.astype(np.int64)
        scored = labels != self.unscored
        self._refuse(self.target, ~scored.reshape(len(labels), -1).any(1), f"wholly unscored ({self.unscored})")
        return SourceRows(labels, domains, functools.partial(self._encode, inputs), scored)

    def _open(self) -> NpzFile:
        if not self.path.is_file():
            raise InputError(f"the source {self.path} is not a file. Correct it.")
        try:
            # It takes a path, as zipfile does, though its annotation does not say so.
            return NpzFile(self.path, allow_pickle=False)  # type: ignore[arg-type]
        except (OSError, zipfile.BadZipFile) as error:
            raise InputError(f"{self.source} is not an .npz file ({error}). Write it with numpy.savez.") from None

    def _array(self, archive: NpzFile, key: str, name: str) -> NDArray[Any]:
        if name not in archive.files:
            raise InputError(
                f"{self.source} has no array {name!r}, which `{key}` names. It has: {listed(archive.files)}"
            )
        try:
            array = np.asarray(archive[name])
            array = np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array
        except (ValueError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"{self.source}: the array {name!r} cannot be read ({error}). "
                "Pickles are never loaded: save numbers, or text with .astype(str)."
            ) from None
        if key == "split" and array.dtype.kind in "Mm" and array.ndim:
            self._refuse(name, np.isnat(array), "no time")
            array = array.astype(np.int64)
        if array.dtype.kind not in "biufU" or array.ndim == 0 or array.size == 0:
            raise InputError(
                f"{self.source}: the array {name!r} is {array.dtype} of shape {array.shape}, "
                "and must hold a row of real numbers or text for each example."
            )
        if array.dtype.kind == "f":
            self._refuse(name, np.isinf(array), "infinite")
        return array

    def _column(self, archive: NpzFile, key: str, name: str, count: int) -> NDArray[Any]:
        array = self._array(archive, key, name)
        if len(array) != count:
            raise InputError(f"{self.source}: {name!r} has {len(array):,} rows, and {self.inputs!r} has {count:,}.")
        if array.dtype.kind == "U":
            array = np.char.strip(array)
            self._refuse(name, array == "", "blank")
        elif array.dtype.kind == "f":
            self._refuse(name, np.isnan(array), "NaN")
        return array

    def _refuse(self, name: str, bad: NDArray[np.bool_], what: str) -> None:
        if bad.any():
            raise InputError(f"{self.source}: {name}[{np.argwhere(bad)[0, 0]}] is {what}. Correct or remove that row.")

    def _from_one_hot(self, targets: NDArray[np.float64]) -> NDArray[Any]:
        if (targets.sum(1) != 1).any():
            raise InputError(
                f"{self.source}: rows of {self.target!r} hold zeros and ones, but not a single one each. "
                "Give each row one class, or set `kind` to regression or segmentation."
            )
        # As text, so that they count as classes however many there are, and padded so that they keep their order.
        return np.char.zfill(targets.argmax(1).astype(str), len(str(targets.shape[1] - 1)))

    def _encode(self, stored: NDArray[Any], training: Indices) -> EncodedInputs:
        """Standardise, and put the training mean in place of NaN."""
        how = self.standardise or ("each" if stored.ndim == 2 else "together")
        # Wide types stay in float64 until the mean is gone: timestamps would lose their differences.
        inputs = stored.astype(np.promote_types(stored.dtype, np.float32))
        known = inputs[training]
        unknown = np.isnan(known).all(0)
        if unknown.any():
            entry = ", ".join(map(str, np.argwhere(unknown)[0]))
            raise InputError(f"{self.source}: {self.inputs}[:, {entry}] is NaN in all training rows. Remove it.")
        axis = 0 if how == "each" else None
        if how == "none":
            self._refuse(self.inputs, np.abs(inputs) > np.finfo(np.float32).max, "too large for float32")
        extreme = None if how == "none" else first_extreme(inputs, known, axis)
        if extreme:
            place = ", ".join(map(str, extreme))
            raise InputError(f"{self.source}: {self.inputs}[{place}] = {inputs[extreme]:g} {TOO_EXTREME}")
        fitted: dict[str, Any] = {"fill": None, "mean": None, "scale": None}
        # A mean for each pixel would outweigh a small model, so it is kept only where it was needed.
        if stored.ndim == 2 or np.isnan(inputs).any():
            fitted["fill"] = np.nanmean(known, 0, dtype=np.float64).tolist()
        if how != "none":
            varying = varies(np.nanmin(known, axis), np.nanmax(known, axis))
            fitted["mean"] = np.nanmean(known, axis, dtype=np.float64).tolist()
            fitted["scale"] = np.where(varying, np.nanstd(known, axis, dtype=np.float64), 1).tolist()
        fits_a_file = stored[0].size <= _MOST_STORED_ENTRIES or (fitted["fill"] is None and how != "each")
        any_size = self.kind == "segmentation" and how != "each"
        fitted |= {"name": self.inputs, "shape": stored.shape[1:], "any_size": any_size, "max_norm": self.max_norm}
        summary = f"Inputs: {self.inputs}, of shape {stored.shape[1:]} each."
        return EncodedInputs(scaled(stored, fitted), summary, "arrays" if fits_a_file else None, fitted)


def scaled(stored: NDArray[Any], fitted: Mapping[str, Any]) -> NDArray[np.float32]:
    """Fill in and standardise, with the numbers that were fitted to the training rows."""
    inputs = stored.astype(np.promote_types(stored.dtype, np.float32))
    missing = np.isnan(inputs)
    if missing.any():
        np.copyto(inputs, np.array(fitted["fill"]), where=missing)
    if fitted["mean"] is not None:
        inputs -= np.array(fitted["mean"])
        inputs /= np.array(fitted["scale"])
    limit = fitted["max_norm"]
    if limit:
        norms = np.sqrt(np.square(inputs, dtype=np.float64).sum(tuple(range(1, inputs.ndim)), keepdims=True))
        inputs *= limit / np.maximum(norms, limit)
    return inputs.astype(np.float32, copy=False)


def _header(archive: NpzFile, name: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Return an array's shape and type without loading it, or no shape for a member that is not an array."""
    assert archive.zip
    try:
        with archive.zip.open(f"{name}.npy") as member:
            read = npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
            shape, _, dtype = read(member)
    except (KeyError, ValueError):
        return (), np.dtype(object)
    return shape, dtype


def _as_rows(array: NDArray[Any]) -> NDArray[Any]:
    """Return one value for each example, or else one row of them."""
    return array.reshape(len(array)) if array.size == len(array) else array.reshape(len(array), -1)
