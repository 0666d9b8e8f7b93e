"""Run one command under Landlock and seccomp, and answer the system calls that they cannot judge.

It runs in twinrun's own interpreter, once for each command, so it imports as little as it can.
"""
