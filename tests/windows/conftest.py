import subprocess
import zipfile

import pytest
from wine import PACKAGES, fresh_wine


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    # Without a window manager, no window becomes the active one.
    manager = subprocess.Popen(["openbox"])
    with fresh_wine(tmp_path_factory.mktemp("wine")) as prefix:
        yield prefix
    manager.terminate()


@pytest.fixture(scope="session")
def cli(tmp_path_factory):
    """ingot-cli.exe, from the portable zip."""
    folder = tmp_path_factory.mktemp("portable") / "mes outils 工具"
    zipfile.ZipFile(max(PACKAGES.glob("ingot-*.zip"))).extractall(folder)
    return next(folder.glob("*/ingot-cli.exe"))
