"""What is known of a base's upstream."""

from msgspec import Struct


class Upstream(Struct):
    name: str
    tip: str = ""
    fetched_at: float = 0
    tried_at: float = 0
    problem: str = ""  # why the last try failed
    compared: str = ""  # the tip of the local branch, which lacks and has not pushed these many commits:
    lacks: int = 0
    unpushed: int = 0
