"""A tenant's change history, and what read-only access may see of past activity."""
