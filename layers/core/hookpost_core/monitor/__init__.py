"""The monitor function, which runs every minute.

It queues overdue work again, reviews failing endpoints, and sends the emails about them.
"""
