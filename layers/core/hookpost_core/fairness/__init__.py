"""Fairness: keeping one tenant's slow or failing receivers from delaying the other tenants.

Three SQS queues, called lanes, feed the sender, and each has its own concurrency limit. They are
the first lane (for first attempts), the retry lane and the slow lane. Their messages are called
wake-ups.

- `lanes` chooses the lane for a wake-up, and moves wake-ups that are in the wrong one.
- `charging` adds the time of slow attempts to their tenant's `TenantLoad`.
- `shares` decides from that record whether a tenant's endpoints belong in the slow lane.

`TenantLoad` itself is in the packages `model` and `store`, because one query reads it together with
its tenant. While the lanes keep up and receivers answer within two seconds, a first attempt costs
no AWS call here.
"""
