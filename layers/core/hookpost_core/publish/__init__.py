"""Publishing events: storing each with its deliveries, and waking the senders."""
