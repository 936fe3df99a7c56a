"""The work of the intake function, which publishes the events that arrive on an SQS queue."""
