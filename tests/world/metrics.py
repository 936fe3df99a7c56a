"""Reads the CloudWatch metrics that the functions print in the embedded metric format."""

import json


def metrics(capsys, name):
    """Return the values printed for the metric `name` since `capsys` was last read."""
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines() if '"_aws"' in line]
    return [line[name][0] for line in lines if name in line]
