"""The kinds of endpoint. Each has a module here that checks and shows its settings, and may send.

The module `interface` says what such a module provides, and `registry` finds the module for an
endpoint. Retries, rate limits, order and the recording of attempts are the same for every kind, and
are done by the sender around the module's `send`.

The command line imports these modules to check settings, and it can be installed without boto3.
So a module must import whatever needs AWS only when it sends.
"""
