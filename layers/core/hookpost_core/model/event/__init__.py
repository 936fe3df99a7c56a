"""Published events, the catalogue of event types, and the messages of the intake queue."""
