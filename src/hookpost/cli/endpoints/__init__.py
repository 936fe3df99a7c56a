"""The `hookpost endpoints` commands, including the import and export of files of endpoints."""
