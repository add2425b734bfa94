"""Where the workflow's own files are: in the checkout, or beside the package in a wheel."""

from pathlib import Path

IMPORT_ROOT = Path(__file__).resolve().parents[2]
_PACKAGED = IMPORT_ROOT / "deqlab_project"
ROOT = _PACKAGED if _PACKAGED.is_dir() else IMPORT_ROOT.parent

DEFAULT_CONFIG = ROOT / "config.yaml"
PRESETS = ROOT / "workflow" / "presets"
NOTEBOOKS = ROOT / "workflow" / "notebooks"
REPORT_FILES = ROOT / "workflow" / "report"

# Relative to the working folder. Nothing in it is needed to tell what is up to date.
SCRATCH = Path(".snakemake") / "deqlab"
# In a run's folder: the latest command that started any of its jobs, as one line for a shell.
COMMAND_FILE = "command.txt"
# What `deqlab estimate` predicted: seconds by the digest of the job.
ESTIMATES = SCRATCH / "estimates.json"


def preset_or_file(name: str) -> str:
    """Return the path of the preset that `name` stands for, unless there is none or a file has that name."""
    for preset in () if Path(name).is_file() else PRESETS.glob("*.yaml"):
        if name in (preset.stem, preset.name, f"workflow/presets/{preset.name}"):
            return str(preset)
    return name
