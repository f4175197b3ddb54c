"""The error that stands for one unusable scan."""


class Refusal(ValueError):
    """A scan cannot be used. The message gives the cause; callers add the file's name."""
