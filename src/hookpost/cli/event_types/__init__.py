"""The `hookpost event-types` commands, including the import of a file of event types."""
