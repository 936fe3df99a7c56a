"""The commands for a developer's own machine: `dev`, `listen` and `check`."""
