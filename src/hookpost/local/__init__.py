"""The local stack: all of Hookpost on one machine, as `hookpost dev` runs it.

It runs the real Lambda handlers, wired as `template.yaml` says, on an AWS emulator.
"""
