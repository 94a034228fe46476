"""Workflows described in JSON (Orrery Studio's format), checked and run as ordinary scores."""
