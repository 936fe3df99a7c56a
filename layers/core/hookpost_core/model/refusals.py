"""Refusals: the errors that are reported to a caller, each with its HTTP status."""


class Refusal(Exception):
    """An error that the caller can act on.

    `detail` is for people, and names the cause and what to do about it. `code` is for programs.
    `field` is the field of the request that is at fault, if there is one.
    """

    status = 400
    code = "refused"

    def __init__(self, detail: str, field: str | None = None, *, code: str | None = None) -> None:
        """Create a refusal. A `code` that is given replaces the default code of the class."""
        super().__init__(detail)
        self.detail = detail
        self.field = field
        self.code = code or self.code


class Malformed(Refusal):
    """The request cannot be read, for example because it is not JSON."""

    status, code = 400, "malformed"


class Unauthorized(Refusal):
    status, code = 401, "unauthorized"


class Forbidden(Refusal):
    status, code = 403, "forbidden"


class NotFound(Refusal):
    status, code = 404, "not_found"


class Conflict(Refusal):
    status, code = 409, "conflict"


class TooLarge(Refusal):
    status, code = 413, "too_large"


class Invalid(Refusal):
    """A field of the request has a value that is not allowed."""

    status, code = 422, "invalid"

    def __init__(self, field: str, cure: str, *, code: str | None = None) -> None:
        """Create the refusal of a field. Its message is the field's name followed by `cure`.

        `cure` says what is wrong or what to do, as in `Invalid("url", "must use https.")`. The two
        parts are kept apart so that a form can start the sentence with its own label for the field.
        """
        super().__init__(f"{field} {cure}", field, code=code)
        self.cure = cure


class TooManyRequests(Refusal):
    status, code = 429, "too_many_requests"


class TryAgain(Refusal):
    """The request could not be completed now, and may succeed if it is repeated."""

    status, code = 503, "try_again"
