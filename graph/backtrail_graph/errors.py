"""The errors that a user can cause or cure. Each message is one line that names the cause."""


class BacktrailError(Exception):
    """The root of the family; the CLI maps it to an exit status and the API to an HTTP status."""


class NoMatchError(BacktrailError):
    """A well-formed question names nothing in the graph."""


class BadInputError(BacktrailError):
    """A file, selector, time or setting cannot be used."""


class ConflictError(BadInputError):
    """A request is well formed, but clashes with what is already there."""


class UnreachableError(BacktrailError):
    """A store or a broker does not answer."""
