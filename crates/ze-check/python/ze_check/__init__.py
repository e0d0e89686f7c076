"""The `ze-check` command, and its plugin for pytest."""
