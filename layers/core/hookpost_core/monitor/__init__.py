"""The monitor function, which runs every minute.

It wakes overdue work again, reviews failing endpoints, and sends the emails about them.
"""
