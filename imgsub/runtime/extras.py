"""What to tell a user who lacks an optional dependency."""


def missing_extra(purpose: str, packages: str, extra: str) -> str:
    """The message, with a command that works although imgsub is not on PyPI."""
    return f'{purpose} needs {packages}; run pip install ".[{extra}]" in a clone of imgsub'
