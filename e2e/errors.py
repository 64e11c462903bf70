"""The ways in which things go wrong that are no compiler's fault."""


class UserError(Exception):
    """Bad input. The message names the cause and is shown without a traceback."""


class InvalidCase(Exception):
    """The case can judge nothing; it ends with the outcome `invalid`."""


class HarnessError(Exception):
    """A fault of the harness or of a backend's driver. It is never an outcome."""
