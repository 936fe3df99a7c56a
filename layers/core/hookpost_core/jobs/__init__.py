"""The backlog function, which runs background jobs of any size, one page in each turn.

`turns` runs a turn, and calls the `step` of the module for the job's kind. The jobs that erase are
in `hookpost_core.erasure`.
"""
