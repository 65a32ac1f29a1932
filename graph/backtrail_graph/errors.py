"""The errors that a user can cause or cure. Each message is one line that names the cause."""


class BacktrailError(Exception):
    """The root of the family; the CLI maps it to an exit status and the API to an HTTP status."""


class NoMatchError(BacktrailError):
    """A well-formed question names nothing in the graph."""


class BadInputError(BacktrailError):
    """A file, selector, time or setting cannot be used."""


class ConflictError(BadInputError):
    """A request is well formed, but clashes with what is already there."""


class ServiceError(BacktrailError):
    """A store, a broker or another server did not do what was asked."""


class UnreachableError(ServiceError):
    """A server or file cannot be reached, so the failure says nothing about the request."""


class RefusedError(ServiceError):
    """A store answered and refused this request, as it does when a limit is passed or its disk is full."""


class OutOfTimeError(RefusedError):
    """A question's deadline passed while the store was searching."""
