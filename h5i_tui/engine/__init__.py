"""The Conductor and all that happens behind it."""
