"""The command line: parse, call `control`, print.

Every module here is imported for `--help`, so each imports what is slow lazily.
"""

import atexit
import gc
import sys

lazy from h5i_tui.cli.app import build_app
lazy from h5i_tui.cli.output import show_error
lazy from h5i_tui.errors import OrchestraError


def main() -> None:
    # Imports and a fold make many objects and no garbage, so most collections would be in vain.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)

    try:
        build_app()(prog_name="h5i-tui")
    except OrchestraError as error:
        show_error(error)
        sys.exit(error.exit_status)
