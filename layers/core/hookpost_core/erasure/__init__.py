"""Erasing data on request: everything of one tenant, one event's data, or one reply.

An erasure first marks a record, which puts the data out of reach at once. The same write starts a
job, which deletes the data and so finishes the erasure even if the request breaks off.

- `tenant_erasure` erases a tenant, and `tenant_items` lists everything that must be deleted for it.
- `data_erasure` erases an event's data or a receiver's reply.
"""
