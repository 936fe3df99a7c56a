"""Deliveries: their records, their changes of state, rate limits and signed requests."""
