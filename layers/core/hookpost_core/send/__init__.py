"""The sender function, which makes the attempts.

The module `wakeup_batches` serves a batch of queue messages, and `attempt` makes one attempt.
"""
