"""Keep working where the home folder cannot be written, as on many clusters."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path


def redirect_if_home_is_read_only() -> None:
    """PyTensor fails on import, and Matplotlib complains, unless they can write their caches.

    The stand-in is private and lasts for one process. A lasting cache needs `base_compiledir` in PYTENSOR_FLAGS.
    """
    home = Path("~").expanduser()
    if home.is_dir() and os.access(home, os.W_OK):
        return
    folder = tempfile.mkdtemp(prefix="retrodict-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ.setdefault("MPLCONFIGDIR", folder)
    os.environ.setdefault("NUMBA_CACHE_DIR", folder)
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    if "compiledir" not in flags:
        os.environ["PYTENSOR_FLAGS"] = f"{flags},base_compiledir={folder}".lstrip(",")
