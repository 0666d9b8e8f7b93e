"""Which commands and scripts are not run at all, on either backend.

This spares an honest author a surprise. It stops no attacker: that is the sandbox's job.
"""

import ast
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping

from twinrun.project.shell import ShellCommand, commands_in
from twinrun.source import python as syntax
from twinrun.system.redact import is_secret_name

DESTRUCTIVE = "is destructive"
SECRET = "needs a secret"
SERVICE = "needs a service"
NETWORK = "needs the network"
INTERACTIVE = "is interactive"

_WRITES = r"(?!.* --(?:check|diff|check-only)\b)"
# Matched from the start of a call, its words joined by spaces.
_COMMANDS = {
    DESTRUCTIVE: (
        r"rm|rmdir|unlink|shred|dd|mkfs\S*|truncate|mv|chown|chmod -R|kill|pkill|killall|sudo|doas"
        r"|shutdown|reboot|dropdb|find .*-(?:delete|exec(?:dir)? rm)|sed .*(?:-i\S*|--in-place)"
        r"|git (?:-[Cc] \S+ |-\S+ )*(?:clean|reset|checkout|restore|switch|stash|rm|mv|commit|push"
        r"|rebase|merge|am|apply|revert|gc|config|update-ref|filter-branch|(?:branch|tag) -[dD])"
        rf"|(?:black|isort|ruff format|pyupgrade|autoflake|autopep8|yapf){_WRITES}"
        r"|\S+ .*(?<= )--(?:fix|unsafe-fixes|snapshot-update)"
        r"|(?:\S+ )?\S*manage.py (?:flush|migrate|reset_db)|alembic (?:upgrade|downgrade)"
        r"|twine|terraform|(?:uv|poetry|hatch|pdm|flit|npm) publish|pip[\d.]* uninstall"
        r"|> (?:/(?!dev/|tmp/)|~|\.\.|\$\{?HOME)\S*"
    ),
    SECRET: (
        r"aws|gcloud|az|vault|op|doppler|sops|gpg|dotenv|(?:source|\.) \S*\.env\S*"
        r"|.*(?:--env-file|(?:~|HOME\}?)/\.(?:ssh|aws|netrc|pypirc|kube|config/gh))\S*"
    ),
    SERVICE: (
        r"docker|docker-compose|podman|podman-compose|kubectl|helm|minikube|vagrant|systemctl"
        r"|service|psql|pg_ctl|pg_isready|createdb|mysql|mongo|mongod|mongosh|redis-cli"
        r"|redis-server|localstack|uvicorn|gunicorn|celery|(?:\S+ )?\S*manage.py runserver"
        r"|flask run|mkdocs serve|.*\b(?:postgres(?:ql)?|mysql|redis|amqp|mongodb)(?:\+\w+)?://\S*"
    ),
    NETWORK: (
        r"curl|wget|ssh|scp|sftp|rsync|nc|ping|gh|uvx|pipx|npx|tox|nox|pre-commit|prek|pip-audit"
        r"|git (?:clone|fetch|pull|submodule|ls-remote)|pip[\d.]* (?:install|download)|pip-sync"
        r"|uv (?:sync|pip|add|lock|tool|python|build)|hatch (?:test|fmt|env|build)|apt|apt-get|brew"
        r"|(?:poetry|pdm|pipenv|rye|conda|mamba) (?:install|sync|update|add|lock|env|create)"
        r"|(?:npm|yarn|pnpm) (?:install|ci|i|add)|playwright install"
        r"|(?!echo|printf).*\bhttps?://\S*"
    ),
    INTERACTIVE: (
        r"read|vi|vim|nano|emacs|less|more|ipython|pdb|ipdb|ptw|pytest-watch\S*|watch|watchexec"
        r"|entr|open|xdg-open|python -i|python$|(?:poetry|pipenv|hatch) shell"
        r"|\S+ .*(?<= )--(?:pdb\S*|trace|looponfail|watch\S*|interactive)"
    ),
}
# Matched against the whole dotted name of what a script calls.
_FUNCTIONS = {
    DESTRUCTIVE: r"os\.(?:remove|removedirs|truncate|kill|killpg)|.*\.(?:unlink|rmdir|rmtree)",
    SECRET: r"keyring\..*|netrc\.netrc|dotenv\..*",
    SERVICE: (
        r"(?:psycopg2?|asyncpg|pymysql|MySQLdb|mysql\.connector|pyodbc)\.connect|docker\.from_env"
        r"|redis\.(?:\w*Redis|from_url)|pymongo\.MongoClient|boto3\.(?:client|resource)"
        r"|pika\.\w*Connection|testcontainers\..*"
    ),
    NETWORK: (
        r"(?:requests|httpx)\.(?:get|post|put|patch|delete|head|request|stream)"
        r"|urllib\.request\.url(?:open|retrieve)|http\.client\.HTTPS?Connection|smtplib\.SMTP\w*"
        r"|ftplib\.FTP\w*|aiohttp\.ClientSession"
        r"|socket\.(?:create_connection|gethostbyname|getaddrinfo|socket\.connect(?:_ex)?)"
    ),
    INTERACTIVE: r"input|breakpoint|getpass\.getpass|i?pdb\.(?:set_trace|pm|run)|code\.interact",
}
_STARTS_A_PROGRAM = re.compile(r"os\.(?:system|popen)|subprocess\.\w+")


def command_hazard(texts: Iterable[str]) -> str | None:
    """Return why shell text must not run, such as "is destructive (`git clean -xdf`)"."""
    for text in texts:
        for call in commands_in(text):
            if found := _call_hazard(call):
                return found
        for name in re.findall(r"\$[{(]?(\w+)", text):
            if is_secret_name(name):
                return f"{SECRET} (`{name}`)"
    return None


def script_hazard(script: str) -> str | None:
    """Return why a Python script must not run. One that does not parse does nothing."""
    module = syntax.parse(script.encode(errors="replace"))
    return next(_script_hazards(module.tree), None) if module.ok else None


def _call_hazard(call: ShellCommand) -> str | None:
    for kind, pattern in _COMMANDS.items():
        if re.match(rf"(?:{pattern})(?: |$)", str(call)[:2000]):
            return f"{kind} (`{str(call)[:60]}`)"
    if call.is_fetched:
        return f"{NETWORK} (`{' '.join((*call.prefix, str(call)))[:60]}`)"
    for word in call.prefix:
        name, _, value = word.partition("=")
        if name in ("--with", "--isolated"):
            return f"{NETWORK} (`{name}`)"
        if name == "--env-file" or (name.isidentifier() and is_secret_name(name)):
            return f"{SECRET} (`{name}`)"
        if "://" in value and not value.startswith(("sqlite", "file")):
            return f"{SERVICE} (`{name}`)"
    inline = next((b for a, b in zip(call.args, call.args[1:], strict=False) if _is_c(a)), None)
    if inline and call.program == "python":
        return script_hazard(inline)
    if inline and call.program in ("sh", "bash", "zsh"):
        return command_hazard([inline])
    return None


def _is_c(option: str) -> bool:
    return bool(re.fullmatch(r"-[A-Za-z]*c", option))


def _script_hazards(tree: ast.AST) -> Iterator[str]:
    names = _imported_names(tree)
    cleans_up_after_itself = any(name.startswith("tempfile") for name in names.values())
    for node in ast.walk(tree):
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            called, arguments = f"{_name_of(node.value, names)}.get", [node.slice]
        elif isinstance(node, ast.Call):
            called, arguments = _name_of(node.func, names), node.args
        else:
            continue
        words = [word for argument in arguments[:1] for word in _strings(argument)]
        if called in ("os.getenv", "os.environ.get"):
            yield from (f"{SECRET} (`{word}`)" for word in words if is_secret_name(word))
        elif _STARTS_A_PROGRAM.fullmatch(called) and words:
            yield from filter(
                None, [command_hazard([shlex.join(words) if words[1:] else words[0]])]
            )
        for kind, pattern in _FUNCTIONS.items():
            is_own = kind == DESTRUCTIVE and cleans_up_after_itself and not any(_strings(node))
            if re.fullmatch(pattern, called) and not is_own:
                yield f"{kind} (`{called}`)"


def _imported_names(tree: ast.AST) -> dict[str, str]:
    names: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {each.asname or each.name: each.name for each in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {each.asname or each.name: f"{node.module}.{each.name}" for each in node.names}
    return names


def _name_of(node: ast.expr, names: Mapping[str, str]) -> str:
    if isinstance(node, ast.Name):
        return names.get(node.id, node.id)
    if isinstance(node, ast.Attribute):
        return f"{_name_of(node.value, names)}.{node.attr}"
    return _name_of(node.func, names) if isinstance(node, ast.Call) else ""


def _strings(node: ast.AST) -> Iterator[str]:
    constants = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return (value for value in constants if isinstance(value, str))
