"""System programs that some tests need."""

import os
import shutil

import pytest


def missing(what):
    """Skip and say what is missing. CI installs everything, so there it is a failure."""
    if os.environ.get("REQUIRE_PROGRAMS"):
        pytest.fail(f"needs {what}, which .ci/run should have installed")
    pytest.skip(f"needs {what}")


def require(program):
    """The program's path."""
    search = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    return shutil.which(program, path=search) or missing(f"the program {program}")
