"""Attempts: their outcomes, retry policies, counters and OAuth access tokens."""
