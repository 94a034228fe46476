from h5i_tui.store.scratch import Side
from h5i_tui.store.scratch import open_scratch as open_bench

__all__ = ["Side", "open_bench"]
