"""The operator's settings and a project's, one module for each table."""
