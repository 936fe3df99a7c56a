"""Hookpost's core. docs/architecture.md follows an event through it."""

__version__ = "0.3.0"
