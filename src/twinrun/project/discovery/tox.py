"""The tools that tox's environments run."""

from collections.abc import Iterator

from twinrun.project.discovery.commands import recognise
from twinrun.project.discovery.declaration import Mention
from twinrun.project.files import ProjectFiles
from twinrun.project.manifest import read_manifest
from twinrun.project.requirements import direct_requirements
from twinrun.project.shell import UNKNOWN, command_of
from twinrun.project.tox import read_tox


def tox_mentions(files: ProjectFiles) -> Iterator[Mention]:
    if not (tox := read_tox(files)):
        return
    manifest, usual = read_manifest(files), tox.for_tests()
    for env in (usual, *tox.environments()):
        place = f"the tox environment `{env.name}`" if env.name else "tox's base environment"
        for run in filter(None, map(recognise, map(command_of, env.commands))):
            if UNKNOWN not in env.folder:
                installed = (
                    *direct_requirements(files, env.deps),
                    *manifest.optional(env.extras, env.groups),
                )
                yield run.mention(
                    tox.path, place, files.path(env.folder), installed, env.variables, env is usual
                )
