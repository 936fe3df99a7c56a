"""The monitor function, which runs every minute.

It queues overdue work again, warns about failing endpoints or disables them, and sends the emails.
"""

from hookpost_core.monitor import monitoring


def handle(_event: object, _context: object) -> None:
    monitoring.run()
