"""What every Lambda function relies on: settings, the clock, threads, logs and AWS clients."""
