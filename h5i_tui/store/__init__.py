"""The journal and the logs, as git refs and as local files."""
