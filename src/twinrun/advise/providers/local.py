"""Any OpenAI-compatible endpoint. twinrun runs the model's file tools itself."""

import ipaddress
import time
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from twinrun.advise.providers import credentials
from twinrun.advise.providers.file_tools import describe_tools, run_tool
from twinrun.advise.providers.protocol import (
    Access,
    Auth,
    Dollars,
    ProviderAnswer,
    ProviderCall,
    Tokens,
    is_permanent,
    timed_out,
)
from twinrun.system import process
from twinrun.system.errors import InputError

if TYPE_CHECKING:
    import httpx

_KEY = "TWINRUN_LOCAL_API_KEY"
_MOST_TURNS = 30
_MOST_CALLS_A_TURN = 20
_LARGEST_ANSWER = 8 * 2**20
_LONGEST_WAIT = 60
_LAST_TURN = "You have no more turns. Answer now, in the form that was asked for."


class _Function(Struct):
    name: str = ""
    arguments: str | dict[str, Any] = ""


class _ToolCall(Struct):
    function: _Function
    id: str = ""


class _Part(Struct):
    type: str = ""
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    tool_calls: list[_ToolCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or ""


class _Choice(Struct):
    # Kept whole: some servers want their reasoning fields back.
    message: dict[str, Any] = {}
    finish_reason: str | None = None
    error: Any = None


class _Details(Struct):
    cached_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    prompt_tokens_details: _Details | None = None
    cost: Dollars | None = None


class _Completion(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


class _Failure(Exception):
    def __init__(self, message: str, *, permanent: bool = False) -> None:
        super().__init__(message)
        self.permanent = permanent


class Local:
    default_model = None
    price = None

    def check(self, access: Access) -> None:
        if not access.base_url:
            remedy = "Name it with --base-url, such as http://127.0.0.1:8080/v1."
            raise InputError("the provider `local` needs the address of a server", remedy)
        _headers(access)

    def ask(self, call: ProviderCall) -> ProviderAnswer:
        import httpx

        proxied = not is_loopback(call.access.base_url or "")
        with httpx.Client(headers=_headers(call.access), trust_env=proxied) as client:
            chat = _Chat(client, call)
            try:
                return ProviderAnswer(chat.run(), usage=chat.usage, cost=chat.cost)
            except (TimeoutError, httpx.TimeoutException):
                return timed_out(call, chat.usage)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                permanent = isinstance(error, httpx.ConnectError | httpx.InvalidURL)
                failure = _Failure(
                    f"cannot reach {call.access.base_url}: {error}", permanent=permanent
                )
            except (msgspec.DecodeError, RecursionError) as error:
                failure = _Failure(f"the server's answer is not a chat completion: {error}")
            except _Failure as error:
                failure = error
        return ProviderAnswer("", str(failure), failure.permanent, usage=chat.usage, cost=chat.cost)


class _Chat:
    def __init__(self, client: "httpx.Client", call: ProviderCall) -> None:
        self._client = client
        self._call = call
        self._deadline = time.monotonic() + call.timeout
        self._messages: list[dict[str, Any]] = [{"role": "user", "content": call.prompt}]
        self._tools = [
            {"type": "function", "function": {"name": name, "description": why, "parameters": how}}
            for name, why, how in describe_tools()
        ]
        self.usage: Tokens | None = None
        self.cost: float | None = None

    def run(self) -> str:
        for turn in range(1, _MOST_TURNS + 1):
            if turn == _MOST_TURNS:
                self._messages.append({"role": "user", "content": _LAST_TURN})
            whole = self._complete()
            message = msgspec.convert(whole, _Message)
            if not message.tool_calls:
                return message.text
            budget_left = self._call.budget_left
            spent = self.cost or self._call.price.of(self.usage or Tokens())
            if budget_left is not None and spent >= budget_left:
                raise _Failure("the budget ran out before the model answered")
            self._messages.append(whole)
            self._messages += (self._use(each, n) for n, each in enumerate(message.tool_calls))
        raise _Failure(f"the model was still reading after {_MOST_TURNS} turns")

    def _use(self, call: _ToolCall, position: int) -> dict[str, Any]:
        result = "error: too many calls in one turn"
        if position < _MOST_CALLS_A_TURN:
            result = run_tool(self._call.workspace, call.function.name, call.function.arguments)
        return {"role": "tool", "tool_call_id": call.id, "content": result}

    def _complete(self) -> dict[str, Any]:
        status, wait, body = self._post()
        if wait is not None and wait <= _LONGEST_WAIT:
            time.sleep(wait)
            status, wait, body = self._post()
        if status in (400, 422, 500, 501) and b"tool" in body.lower() and len(self._messages) == 1:
            # A server or model without tools can still judge the diff.
            self._tools = []
            status, wait, body = self._post()
        if status != 200:
            message = f"the server answered {status}: {_complaint(body)}"
            raise _Failure(message, permanent=is_permanent(status) and wait is None)
        completion = msgspec.json.decode(body, type=_Completion)
        self._count(completion.usage)
        # Once generation has begun, errors arrive inside a 200.
        if completion.error or not completion.choices:
            raise _Failure(f"the server gave no answer: {_complaint(body)}")
        choice = completion.choices[0]
        if choice.error or choice.finish_reason in ("error", "length", "content_filter"):
            raise _Failure(f"the answer ended early ({choice.error or choice.finish_reason})")
        return choice.message

    def _post(self) -> tuple[int, int | None, bytes]:
        """Send the chat, and return the status, the seconds to wait if any, and the body."""
        access = self._call.access
        url = f"{(access.base_url or '').rstrip('/')}/chat/completions"
        request = {"model": access.model, "messages": self._messages, "stream": False}
        if self._tools:
            request["tools"] = self._tools
        body = bytearray()
        with self._client.stream("POST", url, json=request, timeout=self._time_left()) as response:
            for chunk in response.iter_bytes():
                self._time_left()
                body += chunk
                if len(body) > _LARGEST_ANSWER:
                    raise _Failure(f"the answer is larger than {_LARGEST_ANSWER >> 20} MiB")
        after = "" if response.is_success else response.headers.get("retry-after", "")
        return response.status_code, int(after) if after.isdecimal() else None, bytes(body)

    def _time_left(self) -> float:
        process.raise_if_cancelled()
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def _count(self, tokens: _Usage | None) -> None:
        if tokens:
            cached = (tokens.prompt_tokens_details or _Details()).cached_tokens or 0
            turn = Tokens(tokens.prompt_tokens - cached, tokens.completion_tokens, cached)
            self.usage = (self.usage or Tokens()) + turn
            if tokens.cost is not None:
                self.cost = (self.cost or 0) + tokens.cost


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _headers(access: Access) -> dict[str, str]:
    if access.auth is Auth.API:
        return {"Authorization": f"Bearer {credentials.api_key(_KEY)}"}
    return {}


def _complaint(body: bytes) -> str:
    try:
        error = msgspec.json.decode(body)["error"]
        return str(error["message"] if isinstance(error, dict) else error)
    except (msgspec.DecodeError, KeyError, TypeError, RecursionError):
        return "it gave no reason"
