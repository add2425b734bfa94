"""Downloads, against a server of our own on the loopback interface."""

import hashlib
import io
import random
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from torchvision.datasets import MNIST

from deqlab.core.errors import InputError
from deqlab.io import downloads
from deqlab.tasks.mnist import Mnist
from tests.support.idx_files import write_idx_folder
from tests.support.project import SMOKE, TINY, Project

CONTENT = random.Random(0).randbytes(400_000)


def md5(content):
    return hashlib.md5(content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["User-Agent"].startswith("python-requests"):
            return self.send_error(403)
        if self.path not in self.server.files:
            return self.send_error(404)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if self.server.resumes else 0
        self.server.starts.append(start)
        body = self.server.files[self.path][start:]
        self.send_response(416 if not body else 206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: self.server.cut_after])


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.starts, server.cut_after, server.resumes = {"/big": CONTENT}, [], None, True
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(MNIST, "mirrors", [f"{server.url}/"])
        monkeypatch.setattr(downloads, "LODOPAB_RECORD", server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("resumes", [True, False])
def test_a_broken_download_goes_on_where_the_server_allows(server, tmp_path, resumes):
    server.cut_after, server.resumes = 200_000, resumes
    with pytest.raises(InputError, match=r"big\.zip failed.*Run again to resume"):
        downloads.fetch(f"{server.url}/big", tmp_path / "big.zip", md5(CONTENT))
    assert not (tmp_path / "big.zip").exists()
    server.cut_after = None
    downloads.fetch(f"{server.url}/big", tmp_path / "big.zip", md5(CONTENT))
    assert (tmp_path / "big.zip").read_bytes() == CONTENT
    assert (server.starts[1] > 0) == resumes


def test_a_complete_part_needs_no_more_bytes(server, tmp_path):
    (tmp_path / "big.zip.part").write_bytes(CONTENT)
    downloads.fetch(f"{server.url}/big", tmp_path / "big.zip", md5(CONTENT))
    assert (tmp_path / "big.zip").read_bytes() == CONTENT


def test_a_wrong_checksum_leaves_nothing(server, tmp_path):
    with pytest.raises(InputError, match=r"big\.zip arrived with MD5"):
        downloads.fetch(f"{server.url}/big", tmp_path / "big.zip", md5(b"other"))
    assert not list(tmp_path.iterdir())


def test_lodopab_is_unpacked_into_its_folder(server, tmp_path, monkeypatch):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("../ground_truth_test_000.hdf5", b"slices")
    server.files["/test.zip"] = packed.getvalue()
    monkeypatch.setattr(downloads, "LODOPAB_ARCHIVES", {"test.zip": md5(packed.getvalue())})
    downloads.download_lodopab(tmp_path / "lodopab")
    assert (tmp_path / "lodopab" / "ground_truth_test_000.hdf5").read_bytes() == b"slices"


def test_downloaded_mnist_is_a_source(server, tmp_path, monkeypatch):
    served = {path.name: path.read_bytes() for path in write_idx_folder(tmp_path / "mirror", ".gz").iterdir()}
    server.files = {f"/{name}": content for name, content in served.items()}
    monkeypatch.setattr(MNIST, "resources", [(name, md5(content)) for name, content in served.items()])
    downloads.download_mnist(tmp_path / "mnist")
    assert len(Mnist(source=str(tmp_path / "mnist")).examples("test", 0)) == 40


@pytest.mark.parametrize("name", ["train-images-idx3-ubyte", "t10k-labels-idx1-ubyte"])
def test_an_interrupted_extraction_of_mnist_is_repaired_without_the_server(server, tmp_path, monkeypatch, name):
    raw = write_idx_folder(tmp_path / "MNIST" / "raw", ".gz")
    monkeypatch.setattr(MNIST, "resources", [(path.name, md5(path.read_bytes())) for path in raw.iterdir()])
    whole = (write_idx_folder(raw) / name).read_bytes()
    (raw / name).write_bytes(whole[:20])
    downloads.download_mnist(tmp_path)
    assert (raw / name).read_bytes() == whole


def test_a_failed_mnist_download_names_the_file_and_the_remedy(server, tmp_path):
    with pytest.raises(InputError, match=r"(?s)train-images-idx3-ubyte\.gz.*set mnist\.source to `bundled`"):
        downloads.download_mnist(tmp_path)


@pytest.mark.slow
def test_the_download_rule_feeds_a_run_once_the_server_has_the_files(server, tmp_path):
    served = {path.name: path.read_bytes() for path in write_idx_folder(tmp_path / "mirror", ".gz").iterdir()}
    project = Project(tmp_path / "project")
    resources = [(name, md5(content)) for name, content in served.items()]
    module = "workflow/deqlab/io/downloads.py"
    line = "    from torchvision.datasets import MNIST\n"
    ours = f"{line}    MNIST.mirrors, MNIST.resources = [{server.url + '/'!r}], {resources!r}\n"
    overlays = [SMOKE, project.overlay(TINY | {"mnist": {"source": "download"}})]
    with project.edited(module, lambda text: text.replace(line, ours)):
        assert "set mnist.source to" in project.snakemake("--until=train_data", overlays=overlays, succeeds=False)
        assert not (project.folder / "data/mnist/.complete").exists()
        server.files = {f"/{name}": content for name, content in served.items()}
        project.snakemake("--until=train_data", overlays=overlays)
    assert (project.results("tiny") / "data/blurry_mnist/train.safetensors").exists()
    assert (project.folder / "data/mnist/.complete").exists()
