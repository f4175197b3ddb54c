"""The error that users see without a traceback."""


class FacesphereError(Exception):
    """Something that the user can put right. The message names the file and the cause."""


def cause_of(error: Exception) -> str:
    """What went wrong, without the number and path that an `OSError` adds."""
    return getattr(error, "strerror", None) or str(error)
