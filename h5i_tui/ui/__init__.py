"""The cockpit: screens that draw a run and call `control`."""
