"""Tenants, and the load that each puts on the senders."""
