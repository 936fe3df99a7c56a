"""The calls to everything outside the table and the bucket.

That is the queues, email, the admin key's secret, receivers and OAuth token servers.
"""
