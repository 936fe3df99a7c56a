"""Svix's API under /api/v1, translated onto our own use cases, so that Svix's SDKs work.

What Svix calls an application is a tenant here, a message is an event, and a background task is a
recovery (a job that sends past events to an endpoint).

The Lambda functions import this package only when a request for it arrives, to keep cold starts
short.
"""
