"""What the cockpit needs of a terminal beyond drawing: to call the person, and to notice it die."""

import os
import sys
import threading
import time

from h5i_tui.model.text import one_line

HUNG_UP = 129
_CHECK_SECONDS = 1.0


def notification(text: str) -> str:
    """A desktop notification (OSC 9), wrapped so that tmux hands it to the terminal outside."""
    # The fixed start keeps terminals that read "9;4;..." as a progress report from doing so.
    sequence = f"\x1b]9;h5i-tui: {one_line(text, 160)}\x1b\\"
    if "TMUX" not in os.environ:
        return sequence
    return "\x1bPtmux;" + sequence.replace("\x1b", "\x1b\x1b") + "\x1b\\"


def exit_when_it_dies() -> None:
    """When a link drops without SIGHUP, Textual reads end-of-file for ever, at full speed.

    Its writer is dead by then and an orderly exit would wait on it, so the process just ends. That
    loses nothing: the worker is another process, and a journal write is whole or absent.
    """
    terminal = sys.stdin.fileno()

    def watch() -> None:
        while os.isatty(terminal):
            time.sleep(_CHECK_SECONDS)
        os._exit(HUNG_UP)

    threading.Thread(target=watch, name="terminal watch", daemon=True).start()
