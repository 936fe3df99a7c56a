"""Ordered delivery: one attempt at a time, in the order of publishing.

An endpoint with `ordered: true` has a line, which is a numbered list of its open deliveries with a
lock. A delivery that waits in the line has no wake-up and is not in the `due` index. The line has
both in its place, so waiting costs the same for any number of deliveries.

- `joining` adds newly published deliveries to the end of the line.
- `serving` locks the line and attempts one delivery after another, until one fails.
- `waking` makes the changes that can unblock a line, and queues a wake-up for the line.
- `summaries` reads a line for the API and the dashboard.
- `lines` has the line's record, and `line_store` its items in the table.

A delivery's own changes, such as becoming the first in line, are in `transitions` with all others.
"""
