"""Nothing that a user's command starts is left running."""

import select
import subprocess
import sys

import pytest

# The command leaves a process that has no parent, session or variable of its own to be known by.
# That process holds the output open for as long as it lives.
OWNER = """
import os, sys
from runner.envs.tools import keeper
detach = "exec 3>&1; (env -i setsid sh -c 'echo $$; exec sleep 60' &) | head -1; "
command = ["sh", "-c", detach + sys.argv[1]]
with keeper.running(command, os.environ, 1) as process:
    sys.exit(process.wait())
"""


def owner(ending):
    started = subprocess.Popen([sys.executable, "-c", OWNER, ending], stdout=subprocess.PIPE)
    assert int(started.stdout.readline())
    return started


def has_ended(output):
    return bool(select.select([output], [], [], 30)[0]) and output.read() == b""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux adopts detached processes")
@pytest.mark.parametrize(
    ("ending", "status"), [("exit 4", 4), ("kill -9 $$", 137), ("sleep 60", -9)]
)
def test_a_detached_process_ends_with_the_command_or_with_its_killed_owner(ending, status):
    with owner(ending) as started:
        if status < 0:
            started.kill()
        assert (started.wait(), has_ended(started.stdout)) == (status, True)
