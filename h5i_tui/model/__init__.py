"""Events, records and the fold. No I/O happens here."""
