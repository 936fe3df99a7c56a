"""What every page relies on: routing, sessions, rendering, paging and the link back to a list.

A request enters at `routing.serve`, which hands a `visits.Visit` to the handler of its page.
"""
