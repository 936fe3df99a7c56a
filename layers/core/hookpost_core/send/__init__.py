"""The sender function. `attempt` makes one attempt, and `wakeup_batches` serves a whole batch."""
