"""`hookpost pause` and `hookpost resume`."""

from hookpost.cli.operations.aws_access import Region, Stack, calling_aws
from hookpost.cli.output import Failure, err, out


def pause(stack: Stack = "hookpost", region: Region = None) -> None:
    """Stop all sending of a deployed stack. Events are still accepted.

    The command uses your AWS credentials to change the stack's parameter `Paused`, and uploads
    nothing.
    """
    _set_paused(stack, region, "true")
    out.print(f"{stack} is paused. Nothing is sent until you run hookpost resume.")


def resume(stack: Stack = "hookpost", region: Region = None) -> None:
    """Start sending again after `hookpost pause`."""
    _set_paused(stack, region, "false")
    out.print(f"{stack} is sending.")


def _set_paused(stack: str, region: str | None, value: str) -> None:
    """Update the stack's `Paused` parameter alone, and wait until CloudFormation has finished."""
    with calling_aws() as boto3:
        cloudformation = boto3.client("cloudformation", region_name=region)
        (described,) = cloudformation.describe_stacks(StackName=stack)["Stacks"]
        parameters = {
            p["ParameterKey"]: p["ParameterValue"] for p in described.get("Parameters", ())
        }
        if "Paused" not in parameters:
            raise Failure(f"{stack} is not a Hookpost stack. Name yours with --stack.")
        if described["StackStatus"].endswith("IN_PROGRESS"):
            raise Failure(f"{stack} is being updated. Try again when that has ended.")
        if parameters.pop("Paused") == value:
            return
        cloudformation.update_stack(
            StackName=stack,
            UsePreviousTemplate=True,
            Parameters=[
                {"ParameterKey": "Paused", "ParameterValue": value},
                *({"ParameterKey": name, "UsePreviousValue": True} for name in parameters),
            ],
            Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
        )
        err.print("Waiting for CloudFormation…")
        cloudformation.get_waiter("stack_update_complete").wait(
            StackName=stack, WaiterConfig={"Delay": 3, "MaxAttempts": 400}
        )
