"""One exception for each error code."""

from typing import Any, ClassVar


class TaskStoreError(Exception):
    """A refusal, after which nothing has changed, or a fault of the store."""

    code: ClassVar[str]

    def __init__(self, message: str, hint: str = "", details: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.message = message
        #: The next step, in words.
        self.hint = hint
        #: The cause as data, named as in the JSON: `waitingOn`, `path`, `owner` and so on.
        self.details = details or {}


class InvalidArgumentError(TaskStoreError):
    """A field is missing, unknown or malformed."""

    code = "invalid_argument"


class LimitExceededError(TaskStoreError):
    """A value or the store would pass a limit."""

    code = "limit_exceeded"


class NotFoundError(TaskStoreError):
    """No task has that id."""

    code = "not_found"


class ConflictError(TaskStoreError):
    """The request contradicts what is stored."""

    code = "conflict"


class VersionConflictError(TaskStoreError):
    """The task is not at the expected version."""

    code = "version_conflict"


class CycleError(TaskStoreError):
    """The change would make a task wait for itself."""

    code = "cycle"


class BlockedError(TaskStoreError):
    """The task still waits for others."""

    code = "blocked"


class AlreadyClaimedError(TaskStoreError):
    """The task is held under a live lease."""

    code = "already_claimed"


class NotOwnerError(TaskStoreError):
    """Another agent or token holds the task."""

    code = "not_owner"


class LeaseExpiredError(TaskStoreError):
    """The caller's lease has ended. It may claim again."""

    code = "lease_expired"


class WrongStatusError(TaskStoreError):
    """The operation does not start from the task's status."""

    code = "wrong_status"


class AttemptsExhaustedError(TaskStoreError):
    """The task has failed as often as it may."""

    code = "attempts_exhausted"


class ForbiddenError(TaskStoreError):
    """The caller's role does not allow this."""

    code = "forbidden"


class NothingReadyError(TaskStoreError):
    """No task can be claimed now."""

    code = "nothing_ready"


class CorruptError(TaskStoreError):
    """The journal is damaged."""

    code = "corrupt"


class UnsupportedVersionError(TaskStoreError):
    """A newer taskstore wrote this store."""

    code = "unsupported_version"


class ReadOnlyError(TaskStoreError):
    """The store cannot be written."""

    code = "read_only"


class UnavailableError(TaskStoreError):
    """The store failed. `details["mayHaveBeenMade"]` says whether the change may stand all the same."""

    code = "unavailable"


_BY_CODE = {kind.code: kind for kind in TaskStoreError.__subclasses__()}


def from_json(error: dict[str, Any]) -> TaskStoreError:
    return _BY_CODE[error.pop("code")](error.pop("message"), error.pop("hint"), error)


def unavailable(cause: str, *, may_have_been_made: bool = False, hint: str = "") -> UnavailableError:
    outcome = "The change may still have been made" if may_have_been_made else "Nothing was changed"
    hint = hint or "Remove the cause, then look at the task before you try again."
    return UnavailableError(f"{cause}. {outcome}.", hint, {"mayHaveBeenMade": may_have_been_made})
