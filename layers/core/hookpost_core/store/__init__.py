"""Reading and writing the DynamoDB table and the S3 bucket.

This package knows the keys and the stored form of the items. An ordered endpoint's line of waiting
deliveries is stored by `ordering/line_store.py` instead.
"""
