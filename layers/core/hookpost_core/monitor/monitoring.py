"""One run of the monitor. Its work follows what is overdue or failing, never the table's size."""

from hookpost_core.model.times import SECOND
from hookpost_core.monitor import notifying, overdue_work, reviewing
from hookpost_core.runtime import clock
from hookpost_core.runtime.observability import fault

# When each part stops taking on more, within the function's 120 s. The next run does the rest.
WAKING_BUDGET, REVIEW_BUDGET, NOTICE_BUDGET = 30 * SECOND, 70 * SECOND, 90 * SECOND


def run() -> None:
    started = clock.now()
    noticed = overdue_work.wake_again(started + WAKING_BUDGET) + reviewing.review(
        started + REVIEW_BUDGET
    )
    # One at a time: a new account's SES takes one email a second.
    for tenant in dict.fromkeys(endpoint.tenant for endpoint in noticed):
        if clock.now() >= started + NOTICE_BUDGET:
            break
        try:
            notifying.send_notices(tenant, started + NOTICE_BUDGET)
        except Exception:  # noqa: BLE001 - one tenant must not hold up the others' mail
            fault("notifying", tenant=tenant)
