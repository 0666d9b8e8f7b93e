import click

from twinrun.cli import cli


def every_command(command):
    yield command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from every_command(command.get_command(context, name))


def test_every_command_takes_verbose_once():
    for command in [*every_command(cli), *every_command(cli)]:
        assert sum("-v" in each.opts for each in command.params) == 1, command.name
