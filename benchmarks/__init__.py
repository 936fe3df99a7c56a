"""The benchmarks of `make bench`, which run the real handlers on the emulator ministack.

Each section that `__main__` lists is a module whose `figures()` yields the rows of the report. The
other modules support them, `rig` and `metering` above all. docs/performance.md has the method and
the results.
"""
