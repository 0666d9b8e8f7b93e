"""Stands in for `claude`, `codex`, `kiro-cli` and `pi`, and notes what it was given.

It is copied under each name. `plan.json`, beside it, says how to behave.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


def main():
    me = Path(sys.argv[0])
    plan = json.loads((me.parent / "plan.json").read_text())
    prompt, home = sys.stdin.read(), Path.home()
    seen = {
        "program": me.name,
        "argv": sys.argv[1:],
        "env": dict(os.environ),
        "cwd": os.getcwd(),
        "files": sorted(str(path) for path in Path().rglob("*") if path.is_file()),
        "home": {
            str(path.relative_to(home)): path.read_text("latin-1")
            for path in home.rglob("*")
            if path.is_file()
        },
        "prompt": prompt,
    }
    hangs = plan.get("hang") or any(f"your {r} verdict" in prompt for r in plan.get("hang_on", ()))
    if hangs:
        seen["child"] = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"]).pid
    with (me.parent / "calls.jsonl").open("a") as log:
        log.write(json.dumps(seen) + "\n")
    for name, text in plan.get("write", {}).items():
        (home / name).write_text(text)
    print(plan.get("stderr", "console-noise"), file=sys.stderr)
    if hangs:
        time.sleep(600)
    answer = json.dumps({"verdict": "approve", "summary": plan.get("summary", "Fine.")})
    text = f"{prompt.split()[-1]}\n{answer}"
    for line in plan.get("stdout", output(me.name, text, plan.get("cost", 0.25))):
        print(line if isinstance(line, str) else json.dumps(line))
    return plan.get("exit", 0)


def output(program, text, cost):
    if program == "claude":
        return [{"result": text, "total_cost_usd": cost, "usage": {"input_tokens": 9}}]
    if program == "codex":
        usage = {"input_tokens": 300_000, "cached_input_tokens": 200_000, "output_tokens": 1000}
        return [
            {"type": "error", "message": "Reconnecting"},
            {"type": "item.completed", "item": {"type": "agent_message", "text": text}},
            {"type": "turn.completed", "usage": usage},
        ]
    if program == "pi":
        usage = {"input": 100_000, "output": 1000, "cacheRead": 0, "cost": {"total": 99}}
        message = {"role": "assistant", "content": [{"type": "text", "text": text}], "usage": usage}
        return [{"type": "message_end", "message": message}] * 2
    return [f"\x1b[32m> \x1b[0m{text}"]


if __name__ == "__main__":
    sys.exit(main())
