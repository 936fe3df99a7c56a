"""Reading and searching JSON as text, so that an event's data is passed on unchanged."""
