"""The commands that look after a running stack: `doctor`, `pause`, `resume` and `rejects`."""
