"""The exception for invalid user input."""


class InputError(Exception):
    """An invalid argument or file. Printed as `kernelgold: SUBJECT: cause`, with exit status 2."""

    def __init__(self, subject: object, cause: object) -> None:
        super().__init__(f"{subject}: {cause}")
