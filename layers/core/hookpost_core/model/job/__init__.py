"""Background jobs: their records, their progress, and what a recovery is asked to send."""
