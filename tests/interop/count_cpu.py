"""Runs a command, and writes to a file the nanoseconds of CPU that the kernel charged to it and all its descendants.

    count_cpu.py FILE SIGNAL COMMAND...

Unless SIGNAL is 0, the command gets it when standard input ends.
"""

import contextlib
import ctypes
import os
import resource
import sys

PR_SET_CHILD_SUBREAPER = 36

path, signal_number, *command = sys.argv[1:]
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
child = os.posix_spawnp(command[0], command, os.environ)
if int(signal_number):
    sys.stdin.read()
    os.kill(child, int(signal_number))
status = os.waitpid(child, 0)[1]
with contextlib.suppress(ChildProcessError):
    while True:
        os.wait()
usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
with open(path, "w") as file:
    print(round(1e9 * sum(usage.ru_utime + usage.ru_stime for usage in usages)), file=file)
os._exit(os.waitstatus_to_exitcode(status))
