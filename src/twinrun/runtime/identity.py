"""What makes two environments the same."""

from msgspec.structs import replace

from twinrun.model.project import ProjectRecord, ProjectStatus
from twinrun.project.build_inputs import inputs_of
from twinrun.project.files import ProjectFiles
from twinrun.runtime.dependencies import Dependencies
from twinrun.runtime.outside import editable_state
from twinrun.runtime.plan import ProjectPlan
from twinrun.system import store


def ready_record(plan: ProjectPlan, dependencies: Dependencies) -> ProjectRecord:
    selection, record = plan.selection, plan.record
    assert selection
    assert record.environment
    builds = [inputs_of(ProjectFiles(plan.source, folder)).native for folder in dependencies.local]
    linked = editable_state(origin for _, _, origin in dependencies.closure)
    chosen = [selection.groups, selection.extras, selection.variables, plan.config.as_of]
    chosen += [selection.included_variables, selection.excluded_variables, selection.activation]
    python = dependencies.environment.interpreter.identity
    environment = replace(
        record.environment,
        identity=store.digest([python, chosen, dependencies.closure, builds, linked]),
        path=str(dependencies.environment.prefix),
    )
    return replace(
        record,
        status=ProjectStatus.READY,
        manager=dependencies.manager,
        python=dependencies.environment.interpreter.record,
        environment=environment,
    )
