"""Every verb that a person has, written once for the command line and the cockpit."""
