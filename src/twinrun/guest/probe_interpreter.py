"""Describe this interpreter. Usage: python -I -S probe_interpreter.py ANSWER"""

import json
import os
import platform
import sys
import sysconfig


def describe() -> "dict[str, object]":
    version = platform.python_version()
    own = sys.implementation.version
    return {
        "executable": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
        "prefix": sys.base_prefix,
        "version": version.rstrip("+"),
        "implementation": sys.implementation.name,
        "abi": f"{sysconfig.get_config_var('SOABI')} {sysconfig.get_platform()}",
        "library": os.path.basename(sysconfig.get_path("stdlib")),
        "site": sysconfig.get_path("purelib"),
        "markers": {
            "implementation_name": sys.implementation.name,
            "implementation_version": f"{own.major}.{own.minor}.{own.micro}",
            "os_name": os.name,
            "platform_machine": platform.machine(),
            "platform_python_implementation": platform.python_implementation(),
            "platform_system": platform.system(),
            "python_full_version": version.rstrip("+"),
            "python_version": ".".join(platform.python_version_tuple()[:2]),
            "sys_platform": sys.platform,
        },
    }


if __name__ == "__main__":
    with open(sys.argv[1], "w", encoding="utf-8") as answer:
        json.dump(describe(), answer)
