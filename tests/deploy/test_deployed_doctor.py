"""Tests `hookpost doctor` on the deployed stack, whose functions run under their own roles."""

import json
import os
import subprocess

from hookpost import Client
from tests.deploy.deployment import without_permission
from tests.world.processes import HOOKPOST, eventually


def doctor(stack):
    """Run the doctor, and return its exit code and the checks that did not pass.

    Also assert that the tenant which the doctor made for its checks is no longer listed.
    """
    ran = subprocess.run(
        [*HOOKPOST, "doctor", "--json"],
        env=os.environ | {"HOOKPOST_URL": stack.url, "HOOKPOST_API_KEY": stack.key},
        capture_output=True,
        check=False,
    )
    report = json.loads(ran.stdout)
    assert report["tenant"] not in [tenant.id for tenant in Client(stack.url, stack.key).tenants()]
    return ran.returncode, [check for check in report["checks"] if check["result"] != "ok"]


def test_the_doctor_passes_the_stack_and_its_large_body_is_erased(aws, stack):
    assert doctor(stack) == (0, [])
    eventually(lambda: not aws.client("s3").list_objects_v2(Bucket=stack.ids["Bucket"])["KeyCount"])


def test_the_doctor_names_a_permission_that_is_taken_away(aws, stack):
    with without_permission(aws, stack.ids["IngestFunctionRole"], "s3:PutObject"):
        code, (failed, skipped) = doctor(stack)
    assert (code, failed["check"], skipped["result"]) == (1, "store a large body", "skipped")
    assert "s3:PutObject" in failed["cure"]
