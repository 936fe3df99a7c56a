"""Retry policies, which decide whether and when a failed attempt is followed by another."""

from email.utils import mktime_tz, parsedate_tz

from hookpost_core.model.refusals import Invalid
from hookpost_core.model.structs import Input
from hookpost_core.model.times import HOUR, SECOND, Millis

MAX_ATTEMPTS = 50
MAX_TOTAL_SECONDS = 7 * 24 * 3600
MAX_TIMEOUT_SECONDS = 30
MAX_RETRY_AFTER_SECONDS = 3600


class Policy(Input, frozen=True):
    """A retry schedule.

    `delays` are the seconds from the end of a failed attempt to the next attempt. The last delay
    repeats until `maxAttempts` attempts, including the first, have been made. `timeoutSeconds`
    limits each attempt. With `respectRetryAfter`, the `Retry-After` header of a 429 or a 503 can
    lengthen a delay to as much as an hour.
    """

    delays: tuple[int, ...]
    max_attempts: int
    timeout_seconds: int = 10
    respect_retry_after: bool = False

    @property
    def gaps(self) -> list[int]:
        """The delay in seconds before each retry, for a delivery that uses all of its attempts."""
        return [self.delays[min(n, len(self.delays) - 1)] for n in range(self.max_attempts - 1)]


POLICIES = {
    "steady": Policy(delays=(30, 120, 600, 3600), max_attempts=8),
    "quick": Policy(delays=(1, 4, 16), max_attempts=3),
    "patient": Policy(
        delays=(5, 300, 1800, 7200, 18000, 36000, 50400, 72000, 86400),
        max_attempts=10,
        respect_retry_after=True,
    ),
}


def resolve(choice: str | Policy) -> Policy:
    """Return the policy itself, or the built-in policy that has this name."""
    return POLICIES[choice] if isinstance(choice, str) else choice


def checked(choice: str | Policy) -> str | Policy:
    """Check a policy or the name of a built-in one, and return it as it is stored."""
    if isinstance(choice, str):
        name = choice.strip().lower()
        if name not in POLICIES:
            raise Invalid("retryPolicy", f"must be one of {', '.join(POLICIES)}, or an object.")
        return name
    if not 1 <= choice.max_attempts <= MAX_ATTEMPTS:
        raise Invalid("retryPolicy.maxAttempts", f"must be from 1 to {MAX_ATTEMPTS}.")
    if not 1 <= choice.timeout_seconds <= MAX_TIMEOUT_SECONDS:
        raise Invalid("retryPolicy.timeoutSeconds", f"must be from 1 to {MAX_TIMEOUT_SECONDS}.")
    if len(choice.delays) > MAX_ATTEMPTS or (choice.max_attempts > 1 and not choice.delays):
        raise Invalid("retryPolicy.delays", f"must hold from 1 to {MAX_ATTEMPTS} delays.")
    if any(delay < 0 for delay in choice.delays):
        raise Invalid("retryPolicy.delays", "cannot be negative.")
    if max((sum(choice.gaps), *choice.delays)) > MAX_TOTAL_SECONDS:
        raise Invalid("retryPolicy.delays", "add up to more than the limit of 7 days.")
    return choice


def retry_at(
    policy: Policy, failures: int, ended: Millis, retry_after: str | None
) -> Millis | None:
    """Return when the next attempt is due, or None if the policy allows no more.

    `failures` counts the failed attempts so far. `ended` is when the latest of them ended, and
    `retry_after` is the `Retry-After` header of its reply.
    """
    if failures >= policy.max_attempts:
        return None
    gap = policy.gaps[failures - 1] * SECOND
    if policy.respect_retry_after and retry_after is not None:
        gap = max(gap, min(_requested_wait(retry_after, ended), MAX_RETRY_AFTER_SECONDS * SECOND))
    return ended + gap


def delay_after_last_attempt(policy: Policy, failures: int) -> Millis:
    """Return the delay before a retry that goes beyond the policy's last attempt.

    Only an ordered endpoint has such retries: the delivery that its others wait for is never
    exhausted. The policy's last delay doubles with each further failure, up to an hour.
    """
    last = max([1, *policy.gaps[-1:]]) * SECOND
    return min(last << min(failures - policy.max_attempts + 1, 12), HOUR)


def _requested_wait(retry_after: str, now: Millis) -> Millis:
    """Return the wait that a `Retry-After` header asks for, or 0 if it cannot be read."""
    try:
        date = parsedate_tz(retry_after)
        return mktime_tz(date) * SECOND - now if date else int(float(retry_after) * SECOND)
    except (ValueError, OverflowError):
        return 0
