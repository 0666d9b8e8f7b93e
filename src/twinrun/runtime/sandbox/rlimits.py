"""The limits that the kernel holds each process to."""

import resource

from twinrun.runtime.sandbox.backend import Limits


def kernel_limits(limits: Limits) -> dict[int, int]:
    return within_inherited(
        {
            # Not RLIMIT_AS: Node, Go and many allocators reserve far more than they ever use.
            resource.RLIMIT_DATA: limits.memory,
            resource.RLIMIT_FSIZE: limits.written,
            # Unlike 0, this also stops a dump from being piped to the host's crash handler.
            resource.RLIMIT_CORE: 1,
        }
    )


def within_inherited(wanted: dict[int, int]) -> dict[int, int]:
    """Lower each limit to twinrun's own, since only a privileged process can raise one."""
    inherited = {kind: resource.getrlimit(kind)[1] for kind in wanted}
    return {
        kind: most if inherited[kind] == resource.RLIM_INFINITY else min(most, inherited[kind])
        for kind, most in wanted.items()
    }
