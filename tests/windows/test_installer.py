"""The installer takes nothing from other programs, and its uninstaller leaves nothing of its own."""

import time

import pytest
from wine import PACKAGES


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.mark.parametrize(("switches", "hive"), [(["/CurrentUser"], "HKCU"), ([], "HKLM")])
def test_it_installs_and_uninstalls(wine, switches, hive):
    def settings():
        keys = (rf"{hive}\Software\Classes", rf"{hive}\Software\Microsoft\Windows\CurrentVersion", r"HKCU\Environment")
        lines = [line for key in keys for line in wine.run("reg", "query", key, "/s").splitlines()]
        # Windows itself has the key that lists the installed programs.
        return [line for line in lines if line and not line.endswith(r"\Uninstall")]

    def default_of(extension):
        return wine.run("reg", "query", rf"{hive}\Software\Classes\{extension}", "/ve").split()[-1]

    def files():
        return {path for path in wine.drive.rglob("*") if path.is_file() and "temp" not in str(path).lower()}

    wine.run("reg", "add", rf"{hive}\Software\Classes\.onnx", "/ve", "/d", "Netron.Model", "/f")
    wine.run("reg", "add", r"HKCU\Environment", "/v", "Path", "/t", "REG_EXPAND_SZ", "/d", r"%TOOLS%\bin;", "/f")
    settings_before, files_before = settings(), files()

    for _ in range(2):
        wine.run(max(PACKAGES.glob("ingot-*-setup.exe")), "/S", *switches)
    folder = next(wine.drive.rglob("ingot-cli.exe")).parent
    assert ("users" in folder.relative_to(wine.drive).parts) == (hive == "HKCU")
    assert "ingot-cli" in wine.run(folder / "ingot-cli.exe", "--version")
    assert (default_of(".gguf"), default_of(".onnx")) == ("Ingot.Model", "Netron.Model")
    assert "Ingot.Model" in wine.run("reg", "query", rf"{hive}\Software\Classes\.onnx\OpenWithProgids")
    assert wine.run("reg", "query", r"HKCU\Environment", "/v", "Path").count("Ingot") == 1

    own = folder / "docs/mine.txt"
    own.write_text("mine")
    wine.run(folder / "uninstall.exe", "/S")
    # It goes on in a copy of itself, so that it can be removed too.
    wait_until(lambda: "Un" not in wine.run("tasklist") and "Un_" not in wine.run("tasklist"))
    assert files() - files_before == {own}
    assert settings() == settings_before
