import pytest

from twinrun.project.discovery.analyzers import declared_analyzers
from twinrun.project.discovery.evidence import Evidence
from twinrun.project.discovery.runners import declared_runner
from twinrun.project.files import ProjectFiles
from twinrun.source.git import Repository, Source


@pytest.fixture
def files(repo):
    """The repository with a package and some more files in it, as discovery reads it."""

    def read(written, project="."):
        repo.write({"app/__init__.py": ""} | written)
        return ProjectFiles(Source.of_working_tree(Repository.find(repo.root)), project)

    return read


@pytest.fixture
def found(files):
    def discover(written, project=".", selected=()):
        evidence = Evidence(files(written, project), selected)
        return declared_analyzers(evidence) | declared_runner(evidence)

    return discover
