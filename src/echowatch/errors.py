"""The one exception that means "the input is at fault", as opposed to a bug."""


class InputError(ValueError):
    """A file, message or setting that cannot be used. The text names the cause, for a user."""
