"""Turn a team's merged fixes into a private, versioned corpus of coding tasks."""

__version__ = "0.1.0"
