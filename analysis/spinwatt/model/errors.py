"""The two ways a command can fail, each with a message meant for the user."""


class BadInput(Exception):
    """The call, or a file that it names, is wrong. The commands exit with status 2."""


class Failure(Exception):
    """The input was good, but the job could not be done. The commands exit with status 1."""
