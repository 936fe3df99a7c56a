"""Choosing events by patterns of their type, and by EventBridge event patterns (`filters`)."""
