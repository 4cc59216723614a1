"""A task, as a night sees it."""

from automaton.config.orders import Order

MARK = "task-"  # opens the identity of a task


class Task(Order, kw_only=True):
    """`tonight` says whether a night may take it up."""

    made: str = ""  # with MARK, its identity: unlike an order, it stays the same work when it is reworded
    roles: tuple[str, ...] = ()  # those that may still be called
    filled: dict[str, list[str]] = {}
    named: dict[str, str] = {}
    orders_worth: int = 1  # its budget, if it has none of its own
    complete: bool = False  # and nothing more is asked of it
    waits: str = ""  # for a person, and why
    tracked: bool = False  # by git, so whoever can push could have written it
