"""PyPI, PyTorch's indexes and the pages of daily builds, on loopback.

The code is that of the installed packages, under whatever version a test gives it. Most wheels hold
only metadata and a path to it, so pip resolves and installs for real, and in seconds.
"""

import base64
import functools
import hashlib
import importlib.metadata
import itertools
import os
import re
import threading
import venv
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from packaging.utils import canonicalize_name

PYPI = "pypi.org/simple"
TORCH_CPU = "download.pytorch.org/whl/cpu"
TORCH_NIGHTLY = "download.pytorch.org/whl/nightly/cpu"
TORCH_MLIR_DAILIES = "github.com/llvm/torch-mlir/releases/expanded_assets/dev-wheels"
IREE_DAILIES = "iree.dev/pip-release-links.html"

# torch finds these beside its real files.
_CUDA = re.compile(r"(Requires-Dist: )?(nvidia|cuda|triton)")
_WHEEL = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def serve(handler):
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server, f"http://127.0.0.1:{server.server_port}/"


class Index:
    def __init__(self, folder):
        self._folder, self.pages = folder, folder / "pages"
        self.server, self.url = serve(functools.partial(QuietHandler, directory=self.pages))
        self.variables = {"PIP_INDEX_URL": self.url + PYPI, "PIP_CONFIG_FILE": os.devnull}
        names = {canonicalize_name(each.name) for each in importlib.metadata.distributions()}
        for name in names - {"torch-e2e"}:
            if not _CUDA.match(name):
                self.release(PYPI, name)

    def new_python(self, folder):
        """An environment with pip alone. Gives the folder of its programs."""
        venv.create(folder, symlinks=True)
        (site,) = folder.glob("lib/*/site-packages")
        (site / "pip.pth").write_text(str(self._folder / f"site-packages/pip-{installed('pip')}"))
        return folder / "bin"

    def release(self, page, name, version=None, changes=None):
        """With `changes`, a whole wheel, in which each of those files has that text added."""
        real = importlib.metadata.distribution(name)
        version = version or installed(name)
        stem = f"{name.replace('-', '_')}-{version}"
        head = real.read_text("METADATA").partition("\n\n")[0].splitlines()
        needs = [line for line in head if line.startswith(("Requires-Dist", "Provides-Extra"))]
        about = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        metadata = "\n".join(about + [line for line in needs if not _CUDA.match(line)]) + "\n"
        files = {
            f"{stem}.dist-info/METADATA": metadata,
            f"{stem}.dist-info/WHEEL": _WHEEL,
            f"{stem}.dist-info/entry_points.txt": real.read_text("entry_points.txt") or "",
        }
        own = [str(f) for f in real.files if not re.search(r"^\.\.|\.dist-info/|\.pyc$", str(f))]
        if changes is None:
            files[f"{stem}.pth"] = str(self._link(real, own, stem, metadata))
        else:
            files |= {
                f: real.locate_file(f).read_bytes() + changes.get(f, "").encode() for f in own
            }
        files[f"{stem}.dist-info/RECORD"] = "".join(itertools.starmap(_record, files.items()))
        is_index = page in (PYPI, TORCH_CPU, TORCH_NIGHTLY)
        folder = self.pages / page / (name if is_index else "")
        folder.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
            for file, content in files.items():
                wheel.writestr(file, content)

    def _link(self, real, files, stem, metadata):
        """A folder of links to the code, with the version beside them as in site-packages."""
        folder = self._folder / "site-packages" / stem
        (folder / f"{stem}.dist-info").mkdir(parents=True, exist_ok=True)
        (folder / f"{stem}.dist-info/METADATA").write_text(metadata)
        for root in {Path(*Path(file).parts[: 1 + file.startswith("iree/")]) for file in files}:
            (folder / root).parent.mkdir(exist_ok=True)
            if not (folder / root).is_symlink():
                (folder / root).symlink_to(real.locate_file(root))
        return folder


def _record(file, content):
    data = content.encode() if isinstance(content, str) else content
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{file},sha256={digest},{len(data)}\n"


def installed(name):
    return importlib.metadata.version(name).partition("+")[0]
