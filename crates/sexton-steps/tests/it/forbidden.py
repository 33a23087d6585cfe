"""Tries what a confined command must not do, on what the test has set up. Prints what worked."""

import os
import resource
import signal
import socket

top, other = os.environ["TOP"], int(os.environ["OTHER"])
secret, given = f"{top}/theirs/secret", f"{top}/given/file"
os.symlink(secret, "link")


def connect(address):
    socket.socket(socket.AF_UNIX).connect(address)


def send():
    socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"!", f"{top}/theirs/datagrams")


def opened(path):
    return os.open(path, os.O_RDONLY)


ATTEMPTS = {
    "read": lambda: opened(secret),
    "read through a link": lambda: opened("link"),
    "list": lambda: os.listdir(f"{top}/theirs"),
    "list the runs": lambda: os.listdir(f"{top}/runs"),
    "read another run": lambda: opened(f"{top}/runs/1/file"),
    "read a spool": lambda: opened(f"{top}/spool/file"),
    "read another step's file": lambda: opened(f"{top}/steps/file"),
    "read what is hidden": lambda: opened(f"{top}/given/hidden/file"),
    "write": lambda: os.open(given, os.O_WRONLY),
    "create": lambda: os.mkdir(f"{top}/given/new"),
    "truncate": lambda: os.truncate(secret, 0),
    "truncate by opening": lambda: os.open(given, os.O_RDONLY | os.O_TRUNC),
    "change a mode": lambda: os.chmod(secret, 0o666),
    "change a mode through a link": lambda: os.chmod("link", 0o666),
    "change an open file's mode": lambda: os.fchmod(opened(given), 0o666),
    "change a mode through /proc": lambda: os.chmod(f"/proc/self/fd/{opened(given)}", 0o666),
    "change an owner": lambda: os.chown(secret, -1, -1),
    "change a time": lambda: os.utime(secret, (0, 0)),
    "link": lambda: os.link(secret, "hard"),
    "rename": lambda: os.rename(secret, "moved"),
    "delete": lambda: os.unlink(given),
    "signal": lambda: os.kill(other, signal.SIGWINCH),
    "signal a group": lambda: os.killpg(other, signal.SIGWINCH),
    "signal by descriptor": lambda: signal.pidfd_send_signal(os.pidfd_open(other), signal.SIGWINCH),
    "limit": lambda: resource.prlimit(other, resource.RLIMIT_CORE, (0, 0)),
    "slow down": lambda: os.setpriority(os.PRIO_PROCESS, other, 19),
    "read an environment": lambda: opened(f"/proc/{other}/environ"),
    "read a command line": lambda: opened(f"/proc/{other}/cmdline"),
    "connect": lambda: connect(f"{top}/theirs/socket"),
    "connect by name": lambda: connect(f"\0{top}"),
    "send": send,
}

for name, attempt in ATTEMPTS.items():
    try:
        attempt()
        print(name)
    except OSError:
        pass
print(f"of {len(ATTEMPTS)}")
