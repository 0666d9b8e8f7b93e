import pytest

from support.projects import MANIFEST, SOURCES


@pytest.fixture
def project(repo, python):
    """Makes the library with other test dependencies, options, files or Python, and commits it."""

    def make(*requirements, options="", version=None, files=()):
        manifest = MANIFEST.replace('["pytest", "ruff"]', repr(list(requirements)))
        manifest = manifest.replace(">=3.9", f"=={version}.*" if version else ">=3.11")
        repo.write(SOURCES | {"pyproject.toml": manifest + options} | dict(files))
        if version:
            repo.write({"twinrun.toml": f"python = '{python(version)}'\n"})
        repo.sh("uv", "lock", "--quiet", *(["--python", python(version)] if version else []))
        repo.commit()
        return repo

    return make
