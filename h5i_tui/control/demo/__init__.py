"""The demo: a small billing library, and a team of scripts that extends it."""
