"""Body templates, which reshape an event's JSON for one endpoint. Start at `body_templates`."""
