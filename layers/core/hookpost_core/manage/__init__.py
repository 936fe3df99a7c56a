"""The use cases behind the API and the dashboard.

They manage keys, tenants and endpoints, read and search past events, and resend deliveries.
"""
