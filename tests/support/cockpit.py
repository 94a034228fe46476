"""Tell a story through the cockpit. Each step waits until the app is idle, so nothing sleeps.

async with cockpit(repo, "fix-auth") as user:
    await user.presses("m")
    await user.types("keep the flag")
    await user.presses("enter")
    assert user.sees("queued")
"""

import time
from contextlib import asynccontextmanager

from textual import events
from textual.keys import _character_to_key
from textual.widgets import OptionList

from h5i_tui.control.runs import Repository
from h5i_tui.ui.app import Cockpit

PATIENCE = 30


class LastingToasts(Cockpit):
    """On a busy machine, one could otherwise be gone before the test has read it."""

    def notify(self, message, **options):
        super().notify(message, **options | {"timeout": 3600})


class User:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    @property
    def screen(self):
        """Everything that the terminal shows, dialogs and toasts included."""
        update = self.app.screen._compositor.render_full_update()
        return "\n".join("".join(strip.text for strip in line) for line in update.strips)

    def sees(self, text):
        return text in self.screen

    def line_with(self, text):
        found = [line for line in self.screen.splitlines() if text in line]
        assert found, f"{text!r} is not on the screen:\n{self.screen}"
        return found[0]

    async def settles(self):
        """Wait until the app has nothing left to do and every feed has caught up."""
        while True:
            await self._until(self._is_idle, "the app to be idle")
            shown = {feed: feed.moment for feed in self._feeds()}
            for feed in shown:
                feed.refresh()
            await self._until(lambda: all(one.is_current for one in self._feeds()), "the feed")
            if self._is_idle() and all(feed.moment is shown[feed] for feed in shown):
                return

    async def waits_for(self, wanted):
        """For some text to show, or for a function to return true."""
        await self._until(wanted if callable(wanted) else lambda: self.sees(wanted), repr(wanted))

    async def presses(self, *keys):
        for key in keys:
            self.sends(key)
            await self.settles()

    async def types(self, text):
        self.sends(*text)
        await self.settles()

    async def pastes(self, text):
        self.app.post_message(events.Paste(text))
        await self.settles()

    async def chooses(self, label):
        """Move down the focused menu to the option that has this text, and press Enter."""
        menu = self.app.focused
        assert isinstance(menu, OptionList), f"No menu has the focus:\n{self.screen}"
        labels = [str(option.prompt) for option in menu.options]
        index = next((at for at, text in enumerate(labels) if label in text), None)
        assert index is not None, f"{label!r} is not among {labels}"
        while menu.highlighted != index:
            await self.presses("down")
        await self.presses("enter")

    async def clicks(self, text, times=1):
        """On the first place where that shows."""
        line = self.line_with(text)
        place = line.index(text), self.screen.splitlines().index(line)
        await self.pilot.click(offset=place, times=times)
        await self.settles()

    async def opens(self, screen):
        await self.app.push_screen(screen)
        await self.settles()

    async def resizes(self, width, height):
        await self.pilot.resize_terminal(width, height)
        await self.settles()

    def sends(self, *keys):
        """All at once, as they arrive over a slow link, and without waiting."""
        for key in keys:
            is_character = len(key) == 1
            name = _character_to_key(key) if is_character else key
            self.app.post_message(events.Key(name, key if is_character else None))

    def _feeds(self):
        return {screen.feed for screen in self.app.screen_stack if hasattr(screen, "feed")}

    def _is_idle(self):
        app, screen = self.app, self.app.screen
        return (
            all(worker.is_finished for worker in app.workers)
            and not any(node.message_queue_size for node in (app, screen, *screen.walk_children()))
            and not screen._callbacks  # Those that wait for the next frame.
        )

    async def _until(self, condition, what):
        deadline = time.monotonic() + PATIENCE
        await self.pilot.pause(0)
        while not condition():
            assert time.monotonic() < deadline, f"Waited in vain for {what}:\n{self.screen}"
            await self.pilot.pause(0.002)


@asynccontextmanager
async def cockpit(repo, run=None, *, size=(120, 36), **options):
    """`repo` is a path, a Repository or None; `options` go to the Cockpit."""
    repository = repo if repo is None or isinstance(repo, Repository) else Repository.around(repo)
    app = LastingToasts(repository, run, **options)
    async with app.run_test(size=size, notifications=True) as pilot:
        user = User(pilot)
        await user.settles()
        yield user
