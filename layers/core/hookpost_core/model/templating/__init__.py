"""The placeholders of body templates: reading them, modifying values, and finding mistakes."""
