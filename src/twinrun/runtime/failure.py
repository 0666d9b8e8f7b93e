"""Why a preparation failed, told from what the manager printed."""

import re

from twinrun.model.project import Capability
from twinrun.project.errors import PreparationError
from twinrun.system.process import Completed
from twinrun.system.redact import redact

_REFUSED = (
    r"\b40[13]\b.{0,20}(Unauthorized|Forbidden|Client Error)|HTTP error 40[13]\b|40[13] Error"
    r"|Authorization error|Authentication failed|could not read (Username|Password)"
    r"|Permission denied \(publickey|lack of valid authentication|Missing credentials"
    r"|The credentials for .* are not provided|HTTP 40[13]\b"
)
_UNREACHABLE = (
    r"Connection (refused|reset|timed out|aborted)|connection error:|dns error"
    r"|Failed to establish a new connection"
    r"|Could not resolve host|Name or service not known|Temporary failure in name resolution"
    r"|Network is unreachable|error sending request|Max retries exceeded|ProxyError"
    r"|All attempts to connect to|Read timed out|operation timed out|Failed to connect to"
    r"|network (was|is) disabled|Network connectivity is disabled|CERTIFICATE_VERIFY_FAILED"
    r"|invalid peer certificate|too many 5\d\d error|\b50[234] (Bad Gateway|Service|Gateway|Server)"
    r"|CONNECTION FAILED|UnavailableInvalidChannel|Server disconnected"
)
_NATIVE = (
    r"fatal error: '?(?P<header>[\w./+-]+\.h\w*)'?(: No such file| file not found)"
    r"|Cannot open include file: '(?P<include>[^']+)'"
    r"|cannot find -l(?P<library>[\w.+-]+)|library not found for -l(?P<dylib>[\w.+-]+)"
    r"|(?<![\w.+-])(?P<shared>[\w.+-]+): cannot open shared object file"
    r"|(?<![\w-])(?P<program>[\w-]+[_-]config)(?: executable|:)? not found"
    r"|No package '(?P<package>[^']+)' found|Package '?(?P<pc>[\w.+-]+)'? was not found in the pkg"
    r"|command '(?:[^']*/)?(?P<compiler>[\w+-]*(?:cc|g\+\+|clang))' failed: No such file"
    r"|(?P<msvc>Microsoft Visual C\+\+) [\d.]+ or greater is required"
    r"|can't find (?P<rust>Rust) compiler"
)
_WRONG_PYTHON = (
    r"requires a different Python|No interpreter found|is incompatible with the project's Python"
    r"|is not supported by the project|current Python version \(.*\) does not satisfy"
    r"|requires Python [\d.]+ or later to create"
)
_TAMPERED = r"DO NOT MATCH THE HASHES|Hash mismatch|Hashes are required|Hash for .* not found"
_UNSOLVABLE = (
    r"No solution found|ResolutionImpossible|No matching distribution|version solving failed"
    r"|Unable to find installation candidates|Unable to find a resolution|CandidateNotFound"
    r"|Could not find a version|Cannot solve the request|Could not solve for environment specs"
    r"|PackagesNotFound\w*Error|UnsatisfiableError"
)
_RAISED = r"(?m)^[^\w\n]*+[\w.]+Error(: |$)|\.\w+:\d+:\d+: error: "
_TELLING = r"(?i)error\b|fatal|×|Because "


def diagnose(done: Completed, doing: str, credentials: str = "") -> PreparationError:
    """Explain a failed step. `doing` reads like "installing the dependencies"."""
    text = done.output

    def error(capability: Capability, problem: str, remedy: str) -> PreparationError:
        return PreparationError(capability, f"{doing} {problem}", remedy, detail=done.excerpt(30))

    def line(pattern: str) -> str:
        lines = [line for line in redact(text).splitlines() if re.search(pattern, line)]
        return lines[-1].strip(" │├╰└─▶×")[:240] if lines else f"exit status {done.exit_code}"

    if done.timed_out:
        remedy = "Check the network and the build, then run `twinrun runtime prepare`."
        return error(Capability.BUILD, f"did not end in {done.seconds:.0f} s", remedy)
    if re.search("No space left on device|Disk quota exceeded", text):
        remedy = "Free some space, for example with `twinrun runtime clean`."
        return error(Capability.BUILD, "failed: No space left on device", remedy)
    if re.search(_WRONG_PYTHON, text):
        remedy = "Select another interpreter with --python."
        return error(Capability.INTERPRETER, f"needs another Python: {line(_WRONG_PYTHON)}", remedy)
    if re.search(_TAMPERED, text):
        remedy = "Check where the file came from, then write the lock again."
        return error(Capability.LOCK, f"failed on a hash: {line(_TAMPERED)}", remedy)
    if re.search(_REFUSED, text):
        remedy = credentials or "Provide a valid credential for that index or repository."
        return error(Capability.CREDENTIALS, f"was refused access: {line(_REFUSED)}", remedy)
    if re.search(_UNREACHABLE, text):
        remedy = "Check the network, the proxy and the index's address, then try again."
        return error(Capability.NETWORK, f"could not reach a server: {line(_UNREACHABLE)}", remedy)
    if found := re.search(_NATIVE, text):
        missing = next(filter(None, found.groupdict().values()))
        remedy = f"Install the system package that provides {missing}, then try again."
        return error(Capability.NATIVE_LIBRARY, f"needs {missing}, which is missing", remedy)
    if re.search(_UNSOLVABLE, text):
        remedy = (
            "Correct the requirement, or select other dependencies with --group or --extra, "
            "or another interpreter with --python."
        )
        problem = line(
            r"Because |No matching distribution|Cannot install|Unable to find|Could not find a"
            r"|No candidates were found|does not exist|nothing provides|PackagesNotFound"
        )
        return error(Capability.LOCK, f"found no versions that fit: {problem}", remedy)
    remedy = (
        "Fix the build (`twinrun runtime prepare` shows its output), try another interpreter with "
        "--python, or select an environment that works with --environment PATH."
    )
    cause = _RAISED if re.search(_RAISED, text) else _TELLING
    return error(Capability.BUILD, f"failed: {line(cause)}", remedy)
