"""Checkouts, their confinement and the way out to the network."""
