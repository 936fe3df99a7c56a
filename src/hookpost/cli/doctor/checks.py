"""The list of the doctor's checks: their order, what each depends on, and its likely cure."""

from collections.abc import Callable
from dataclasses import dataclass

from hookpost.cli.doctor.api_checks import ApiChecks
from hookpost.cli.doctor.aws_checks import AwsChecks

Step = Callable[[], str | None]  # it raises if the check fails, and may return a note


@dataclass(frozen=True)
class Check:
    """A step of the doctor. It runs only if `needs` has passed, and `cure` is shown if it fails."""

    name: str
    run: Step
    needs: Step | None
    cure: str


def in_order(api: ApiChecks, aws: AwsChecks) -> list[Check]:
    return [
        Check(
            "add an endpoint",
            api.add_endpoint,
            None,
            "Let ApiFunction read the secret AdminKey, and read and write the table.",
        ),
        Check(
            "publish",
            api.publish,
            api.add_endpoint,
            "Let IngestFunction read the secret AdminKey, and read and write the table.",
        ),
        Check(
            "make an attempt",
            api.attempt,
            api.publish,
            "Let IngestFunction send to FirstLane, and see that SenderFunction is triggered, is "
            "not throttled, and may write the table.",
        ),
        Check(
            "retry it",
            api.retry,
            api.attempt,
            "Let SenderFunction send to RetryLane, and see that this queue triggers "
            "RetrySenderFunction.",
        ),
        Check(
            "publish a batch",
            api.publish_batch,
            api.attempt,
            "Let BatchFunction read the secret AdminKey, read and write the table, and send to the "
            "lanes.",
        ),
        Check(
            "publish through the intake queue",
            aws.publish_through_intake,
            api.attempt,
            "See that IntakeQueue triggers IntakeFunction, and let that write the table and send "
            "to the lanes. A message that is published later brings the tenant back, so erase it "
            "again then.",
        ),
        Check(
            "store a large body",
            api.store_large_body,
            api.publish,
            "Let IngestFunction put objects into the bucket (s3:PutObject), and ApiFunction get "
            "them.",
        ),
        Check(
            "send a large body",
            api.send_large_body,
            api.store_large_body,
            "If other attempts are made, let SenderFunction get objects from the bucket "
            "(s3:GetObject). With SenderSubnets, it needs a route to S3.",
        ),
        Check(
            "hold a delivery",
            api.hold,
            api.retry,
            "Let ApiFunction send to JobsQueue, and see that BacklogFunction is triggered and may "
            "write the table and query its index list.",
        ),
        Check(
            "release it",
            api.release,
            api.hold,
            "Let BacklogFunction send to JobsQueue and to the lanes.",
        ),
        Check(
            "open the dashboard",
            api.open_dashboard,
            api.add_endpoint,
            "Let DashboardFunction read and write the table, and see that /dashboard is routed to "
            "it.",
        ),
        Check(
            "run the monitor",
            aws.run_monitor,
            api.add_endpoint,
            "See that the EventBridge rule of MonitorFunction is enabled, and that the function "
            "is not throttled, may write its logs and the table, and may query the indexes due "
            "and list.",
        ),
        Check(
            "send an email",
            aws.send_email,
            aws.run_monitor,
            "Verify FromEmail, or its domain, in SES in the stack's region, and let "
            "MonitorFunction send email (ses:SendEmail).",
        ),
        Check(
            "retry through Scheduler",
            api.retry_through_scheduler,
            api.retry,
            "Let SenderFunction create schedules (scheduler:CreateSchedule, iam:PassRole), and "
            "see that Scheduler may assume SchedulerRole, and that this role may send to "
            "RetryLane.",
        ),
    ]
