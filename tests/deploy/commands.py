"""Runs the command-line tools that the deploy tests drive."""

import os
import subprocess

from hookpost.local.template import ROOT

SAM_BIN = ROOT / ".venv-sam/bin"


def run(*command, stdin=None, cwd=None, **environment):
    """Run a command that must succeed, and return its stdout.

    Further keyword arguments are environment variables.
    """
    ran = subprocess.run(
        list(map(str, command)),
        input=stdin,
        cwd=cwd,
        env=os.environ | environment,
        text=True,
        capture_output=True,
        check=False,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout
