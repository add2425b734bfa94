"""Files that the page carries within itself, so that they download offline."""

import base64
from pathlib import Path
from typing import Any

import pandas as pd

from deqlab.reporting.results import Results

_MAX_CSV_ROWS = 2000
_MEDIA_TYPES = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "pdf": "application/pdf",
    "svg": "image/svg+xml",
    "tex": "application/x-tex",
    "yaml": "application/yaml",
}
_TABLES = {
    "bounds": "The bound for each network, number of examples and number of weights.",
    "budgets": "Each model's scores at each limit on its iterations.",
    "certificates": "Each PAC-Bayes certificate and its terms.",
    "claims": "Every test: its effect, interval, p-value and verdict.",
    "constants": "The norms and Lipschitz constants that enter the bound.",
    "constant_control": "Each model's score in distribution beside that of the best constant answer.",
    "ct_control_images": "The pixels of the weightless reconstructions shown.",
    "ct_controls": "The quality of the CT methods that need no weights, and their hold-out bounds.",
    "ct_images": "The pixels of the reconstructions shown.",
    "curves": "The loss and the solvers' iterations during training.",
    "detection": "How well each detector tells a level from the training levels.",
    "detection_readings": "The same for the other readings of the Gram statistics, and for the state's norm.",
    "examples": "One decoded sequence for each model and level.",
    "experiments": "Each experiment's variants, seeds and levels.",
    "gaps": "The measured generalization gap of each network.",
    "gram": "Gram deviations by model, level and depth.",
    "gram_readings": "The same under the other readings and definitions.",
    "hypotheses": "What each hypothesis compares.",
    "metrics": "Every score, by model, seed and level.",
    "reconstructions": "The quality of each CT method, and its bound.",
    "risks": "The risk that the bound certifies from each streamed sample, beside a hold-out bound.",
    "runs": "Each model's size, and whether its training finished.",
    "samples": "The pixels of the test inputs shown.",
    "search": "Every point of the search for settings.",
    "shifts": "Each model's scores under the further shifts.",
    "snapshots": "Each model's scores along its training.",
    "sources": "The origin, commit and device of each job's rows.",
}


def data_uri(content: bytes | str, suffix: str) -> str:
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
    return f"data:{_MEDIA_TYPES[suffix]};base64,{encoded}"


def file_uri(path: Path) -> str:
    return data_uri(path.read_bytes(), path.suffix[1:])


def csv_uri(rows: pd.DataFrame) -> str:
    # Without the byte-order mark, spreadsheets misread σ.
    return data_uri(rows.to_csv(index=False).encode("utf-8-sig"), "csv")


def raw_tables(results: Results) -> list[dict[str, Any]]:
    """Return each table that has rows as Parquet, and as CSV too if it is short and holds no lists.

    Each example's scores would outweigh the page, and are left out.
    """
    found = []
    for path in sorted(results.folder.glob("[!.]*.parquet")):
        if not path.stem.endswith("_by_example") and len(rows := results.table(path.stem)):
            is_plain = len(rows) <= _MAX_CSV_ROWS and rows.map(pd.api.types.is_scalar).all(axis=None)
            files = {"Parquet": file_uri(path)} | ({"CSV": csv_uri(rows)} if is_plain else {})
            about = _TABLES.get(path.stem, f"The columns {', '.join(rows.columns)}.")
            found.append({"name": path.stem, "about": about, "rows": len(rows), "files": files})
    return found
