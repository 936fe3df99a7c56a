"""Endpoints: their records, their changes of state, and which events they receive."""
