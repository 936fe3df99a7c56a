"""Parsers for the files that people give to commands: JSON, JSON Lines, CSV and YAML."""
