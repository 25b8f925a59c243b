"""What the lab raises."""


class LabError(Exception):
    """The lab, or a command in it, did not do what was asked."""


class LabTimeout(LabError):
    """What was awaited did not come in time."""
