"""The error that users see without a traceback."""


class FacesphereError(Exception):
    """Something that the user can put right. The message names the file and the cause."""
