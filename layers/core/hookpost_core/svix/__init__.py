"""Svix's API under /api/v1, translated onto our own use cases, so that Svix's SDKs work.

What Svix calls an application is a tenant here, a message is an event, and a background task is a
recovery.

The functions import this package only when a request for it arrives, to keep cold starts short.
"""
