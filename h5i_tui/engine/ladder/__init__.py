"""The merge ladder: git, then the resolver, and an agent only for what is left."""

from h5i_tui.engine.ladder.climb import merge

__all__ = ["merge"]
