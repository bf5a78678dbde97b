"""Runs the Windows build in a Wine prefix of its own."""

import contextlib
import os
import subprocess
from pathlib import Path

BUILD = Path(__file__).parents[2] / "build-windows"
PACKAGES = BUILD.with_name("build")


class Wine:
    def __init__(self, prefix):
        self.drive = prefix / "drive_c"
        self.environment = os.environ | {
            "WINEPREFIX": str(prefix),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
            "LC_ALL": "C.UTF-8",
        }

    def start(self, *command, variables=None, **options):
        return subprocess.Popen(["wine", *map(str, command)], env=self.environment | (variables or {}), **options)

    def run(self, *command, status=0, given="", **options):
        """What it prints, errors too."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = self.start(*command, encoding="utf-8", errors="replace", **pipes, **options)
        printed = process.communicate(given, timeout=600)[0]
        assert process.returncode == status, printed[-5000:]
        return printed


@contextlib.contextmanager
def fresh_wine(prefix):
    prefix.mkdir(exist_ok=True)
    wine = Wine(prefix)
    # The server stays, or each command would wait for it and its services to start.
    subprocess.run(["wineserver", "-p"], env=wine.environment, check=True)
    try:
        wine.start("wineboot", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).wait()
        yield wine
    finally:
        subprocess.run(["wineserver", "-k"], env=wine.environment, check=True)
