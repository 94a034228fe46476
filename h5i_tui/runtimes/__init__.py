"""One adapter per agent protocol, all giving the events in `turn.py`."""
