"""The replay's position, and the ways to move it."""

from rich.text import Text
from textual import events
from textual.timer import Timer

from h5i_tui.model import format as fmt
from h5i_tui.ui import look
from h5i_tui.ui.feed import Feed
from h5i_tui.ui.run.header import Bar

_FRAME_SECONDS = 0.15
_LONGEST_PLAY = 300
"""In frames: a long run plays several events in each."""
_END = 1 << 62


class Scrubber(Bar):
    def __init__(self, feed: Feed) -> None:
        super().__init__(id="scrubber")
        self._feed = feed
        self._player: Timer | None = None

    @property
    def playing(self) -> bool:
        return self._player is not None

    def toggle(self) -> None:
        """Into the replay at the latest event, or back to the live run."""
        self._stop()
        self._feed.seek((self._feed.moment.total or _END) if self._feed.position is None else None)

    def step(self, by: int) -> None:
        self._stop()
        self._go(self._position + by)

    def leap(self, tenths: int) -> None:
        self.step(tenths * max(1, self._feed.moment.total // 10))

    def play(self) -> None:
        if self._player:
            self._stop()
            return
        if self._position >= self._feed.moment.total:
            self._go(1)
        self._player = self.set_interval(_FRAME_SECONDS, self._advance)

    def draw(self) -> None:
        moment, width = self._feed.moment, self.app.size.width - 2
        if moment.event is None:
            self.show()
            return
        at = moment.state.length
        done = round((width - 1) * (at - 1) / max(1, moment.total - 1))
        track = Text.assemble(
            ("━" * done + "●", look.ATTENTION), ("─" * (width - 1 - done), look.MUTED)
        )
        about = getattr(moment.event, "key", None) or ""
        event = Text.assemble(
            ("▶ " if self._player else "‖ ", look.ATTENTION),
            (f"{fmt.clock(moment.event.at)} ", look.STRONG),
            look.label(f"{moment.event.kind} {about}"),
        )
        self.show(track, look.spread(event, Text(f"{at:,}/{moment.total:,}"), width))

    def on_mouse_down(self, event: events.MouseEvent) -> None:
        share = (event.x - 1) / max(1, self.size.width - 1)
        self.step(1 + round(share * (self._feed.moment.total - 1)) - self._position)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button:
            self.on_mouse_down(event)

    @property
    def _position(self) -> int:
        return min(self._feed.position or _END, self._feed.moment.total)

    def _go(self, position: int) -> None:
        self._feed.seek(min(position, self._feed.moment.total))

    def _advance(self) -> None:
        total = self._feed.moment.total
        self._go(self._position + max(1, total // _LONGEST_PLAY))
        if self._position >= total:
            self._stop()

    def _stop(self) -> None:
        if self._player:
            self._player.stop()
            self._player = None
