"""Fetching the public data sets into the folder that all runs share."""

import hashlib
import shutil
import zipfile
from http import HTTPStatus
from pathlib import Path

import requests
from tqdm import tqdm

from deqlab.core.errors import InputError
from deqlab.io.files import atomic

LODOPAB_RECORD = "https://zenodo.org/records/3384092/files"
LODOPAB_ARCHIVES = {
    "ground_truth_train.zip": "f06829ccf2b9bb817abd093ce490b2c7",
    "ground_truth_test.zip": "ecc655767fbe3d40908ca823921f4c7f",
}
# Zenodo is known to refuse the default of `requests`.
_USER_AGENT = "deqlab"
_CHUNK_BYTES = 1 << 16
_TIMEOUT_SECONDS = 60


def download_mnist(folder: Path) -> None:
    from torchvision.datasets import MNIST

    # torchvision takes any unpacked file for a whole one. Without it, it checks the archive and unpacks that again.
    for archive in (folder / "MNIST" / "raw").glob("*.gz"):
        archive.with_suffix("").unlink(missing_ok=True)
    try:
        MNIST(str(folder), download=True)
    except (RuntimeError, OSError, EOFError) as error:
        raise InputError(
            f"downloading MNIST to {folder} failed: {error}\n"
            "Run again on a machine with internet access, or set mnist.source to `bundled` or to a folder."
        ) from error


def download_lodopab(folder: Path) -> None:
    for name, md5 in LODOPAB_ARCHIVES.items():
        fetch(f"{LODOPAB_RECORD}/{name}", folder / name, md5)
        with zipfile.ZipFile(folder / name) as archive:
            for member in archive.namelist():
                target = folder / Path(member).name
                if target.suffix == ".hdf5" and not target.exists():
                    with archive.open(member) as packed, atomic(target) as temporary, temporary.open("wb") as unpacked:
                        shutil.copyfileobj(packed, unpacked)


def fetch(url: str, path: Path, md5: str) -> None:
    """Download `url`, going on from an earlier attempt's bytes. `path` appears once the MD5 matches."""
    if path.exists():
        return
    partial = path.with_name(f"{path.name}.part")
    partial.parent.mkdir(parents=True, exist_ok=True)
    partial.touch()
    try:
        headers = {"Range": f"bytes={partial.stat().st_size}-", "User-Agent": _USER_AGENT}
        with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
            # That status means that an earlier attempt got every byte.
            if response.status_code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                response.raise_for_status()
                resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT
                bar = tqdm(desc=path.name, unit="B", unit_scale=True, mininterval=5)
                with bar, partial.open("ab" if resumed else "wb") as file:
                    for chunk in response.iter_content(_CHUNK_BYTES):
                        bar.update(file.write(chunk))
    except requests.RequestException as error:
        raise InputError(
            f"downloading {path.name} failed ({error}). Run again to resume, or fetch {url} yourself to {path}."
        ) from error
    with partial.open("rb") as file:
        checksum = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    if checksum != md5:
        partial.unlink()
        raise InputError(f"{path.name} arrived with MD5 {checksum}, not {md5}, and was discarded. Run again.")
    partial.replace(path)


DOWNLOADERS = {"mnist": download_mnist, "lodopab": download_lodopab}
