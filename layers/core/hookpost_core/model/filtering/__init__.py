"""Choosing the events that an endpoint receives, by their type and by their content.

`type_patterns` matches patterns like `invoice.*`. The other modules implement filters, which are
EventBridge event patterns. Start at `filters`.
"""
