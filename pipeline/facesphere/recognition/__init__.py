"""Answers about single scans: the same person, and which person?"""

from facesphere.recognition.identification import Gallery, identify
from facesphere.recognition.verification import verify

__all__ = ["Gallery", "identify", "verify"]
