"""One folder for each kind of experiment, with these modules:

- `settings`: its section of the config.
- `jobs`: each rule's slice of that, the jobs to run, what the preflight must check, and the `plan` for the tables.
- `checks`: the preflight's checks, which need torch.
- `tables`: the schemas that its jobs fill.
- `claims`: `summarise`, which adds the tables that are computed from others, and judges the claims.
- `section`: what the report needs beside its template, `workflow/report/<kind>.html`.

Its rules are in `workflow/rules/`, and its figures name it in their headers.
"""

import importlib
from types import ModuleType

KINDS = ("shift", "bounds")


def part_of(kind: str, module: str) -> ModuleType:
    """Import by name, so that neither the Snakefile nor a job depends on parts that it does not use."""
    return importlib.import_module(f"{__name__}.{kind}.{module}")
