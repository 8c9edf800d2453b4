"""An installed bnspark works away from the checkout."""

import shutil
import sys
import sysconfig
import venv

import pytest
from commands import ROOT, run

PIP = sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"
OFFLINE = "--no-deps", "--no-build-isolation", "--no-index"


@pytest.fixture
def source(tmp_path):
    """A fresh repository of the project, so that nothing git ignores can take part."""
    folder = tmp_path / "source"
    shutil.copytree(ROOT / "bnspark", folder / "bnspark", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
    for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *step, cwd=folder)
    return folder


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_demo_runs_from_an_installation(tmp_path, source, way):
    venv.create(home := tmp_path / "home", symlinks=True)
    packages = next(home.glob("lib/*/site-packages"))
    # The dependencies are borrowed. The checkout is not: a folder named here has its own .pth files ignored.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    target = f"git+{source.as_uri()}"
    if way == "wheel":
        run(*PIP, "wheel", *OFFLINE, source, cwd=tmp_path)
        (target,) = tmp_path.glob("*.whl")
    run(home / "bin" / "python", *PIP[1:], "install", *OFFLINE, "--ignore-installed", target, cwd=tmp_path)

    def files(package):
        return {path.relative_to(package) for path in package.rglob("*.*") if path.suffix != ".pyc"}

    assert files(packages / "bnspark") == files(source / "bnspark")
    assert "fisheries" in run(home / "bin" / "bnspark", "demo", cwd=home)
