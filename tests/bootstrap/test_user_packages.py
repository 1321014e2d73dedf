import json
import shutil

import pytest

from shakeup.bootstrap import user_packages
from shakeup.bootstrap.environment import ensure_environment
from shakeup.bootstrap.installer import CommandError

COURSE_DEPENDENCIES = ["numpy-2.4.6", "pandas-3.1.2", "scipy-1.17.1", "scikit_learn-1.9.0"]


def add_package(root, stem, *, requested=True, origin=None, metadata=""):
    directory = root / ".venv/lib/python3.11/site-packages" / f"{stem}.dist-info"
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "METADATA").write_text(metadata)
    if requested:
        (directory / "REQUESTED").touch()
    if origin:
        (directory / "direct_url.json").write_text(json.dumps(origin))


@pytest.fixture(autouse=True)
def old_venv(root):
    """A .venv as release 0.2 installed it, whose interpreter is gone."""
    for stem in ["pip-26.3.1", "hatchling-1.33.0", "editables-0.6", "shakeup-0.2.0"]:
        add_package(root, stem)
    for stem in [*COURSE_DEPENDENCIES, "overrides-7.7.0"]:
        add_package(root, stem, requested=False)
    (root / ".venv/shakeup-installed").write_text("0a1b 2c3d dask")


def test_user_packages_exclude_the_course_and_dependencies(root):
    assert user_packages.list_user_requirements(root) == []
    add_package(root, "skrub-0.9.0")
    add_package(root, "pydot-4.0.1", requested=False)
    add_package(root, "polars-1.40.0")  # Pinned, but only the test extra installs it.
    assert user_packages.list_user_requirements(root) == ["polars==1.40.0", "skrub==0.9.0"]


def test_pins_installed_from_a_requirements_file_are_not_user_packages(root):
    for stem in [*COURSE_DEPENDENCIES, "overrides-7.7.0", "skrub-0.9.0", "seaborn-0.13.2"]:
        add_package(root, stem)
    assert user_packages.list_user_requirements(root) == ["seaborn==0.13.2"]


def test_installed_extra_of_a_user_package_is_listed(root):
    optional = ["statsmodels>=0.12", "scipy", "numpydoc"]
    metadata = "".join(f'Requires-Dist: {name} ; extra == "stats"\n' for name in optional)
    add_package(root, "seaborn-0.13.2", metadata=metadata)
    add_package(root, "statsmodels-0.15.0", requested=False)
    assert user_packages.list_user_requirements(root) == ["seaborn==0.13.2", "statsmodels==0.15.0"]


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        ({"url": "file:///mine", "dir_info": {"editable": True}}, "--editable=file:///mine"),
        ({"url": "file:///mine.whl", "archive_info": {}}, "my-tool @ file:///mine.whl"),
        (
            {
                "url": "https://git.example/mine",
                "vcs_info": {"vcs": "git", "commit_id": "abc"},
                "subdirectory": "src",
            },
            "my-tool @ git+https://git.example/mine@abc#subdirectory=src",
        ),
    ],
)
def test_package_from_a_url_keeps_its_url(origin, expected, root):
    add_package(root, "my_tool-1.0", origin=origin)
    assert user_packages.list_user_requirements(root) == [expected]


def test_rebuild_reinstalls_under_the_pins_and_reports_failures(root, installer, capsys):
    for stem in ["absent-1.0", "outdated-1.0", "seaborn-0.13.2", "torch-2.9+cpu"]:
        add_package(root, stem)
    failing = ["absent==1.0", "absent", "outdated==1.0", "torch==2.9+cpu"]
    installer.errors_by_argument = dict.fromkeys(failing, CommandError)
    ensure_environment(root, set())
    ensure_environment(root, set())
    assert installer.list_projects() == [".[dask]"]
    assert installer.list_packages() == ["outdated", "seaborn==0.13.2"]
    for arguments in installer.package_installs:
        assert arguments[:2] == ["--constraint", "requirements.txt"]
    commands = (root / user_packages.FAILURE_LOG_PATH).read_text()
    assert [line.split()[-1] for line in commands.splitlines()] == ["absent", "torch==2.9+cpu"]
    assert commands in capsys.readouterr().err


@pytest.mark.parametrize("step", ["deletion", ".[dask]", "seaborn==0.13.2"])
def test_interrupted_rebuild_keeps_user_packages_and_extras(step, root, installer):
    def delete_then_interrupt(path, rmtree=shutil.rmtree):
        rmtree(path)
        raise KeyboardInterrupt

    add_package(root, "seaborn-0.13.2")
    installer.errors_by_argument[step] = KeyboardInterrupt
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        if step == "deletion":
            patch.setattr(shutil, "rmtree", delete_then_interrupt)
        ensure_environment(root, set())
    installer.errors_by_argument.clear()
    ensure_environment(root, set())
    assert installer.list_projects() == [".[dask]"]
    assert installer.list_packages() == ["seaborn==0.13.2"]
