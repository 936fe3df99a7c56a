"""The conversion of an OpenAPI document's webhooks into event types. `webhooks.py` drives it."""
