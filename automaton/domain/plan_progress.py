"""How far an order has come that takes several runs: one with a plan, or one whose maker answers `progress`."""

from collections.abc import Mapping

from msgspec import Struct

LAST = "(the last review)"  # in place of a step's key


class Step(Struct, frozen=True, omit_defaults=True):
    key: str
    title: str
    number: int
    total: int
    behind: int  # how many steps were done or ticked before it
    carried: tuple[str, ...] = ()  # the keys of earlier steps whose uncommitted edits it starts from
    is_carried: bool = False  # its own new tests still fail, so its edits go on to the next step

    @property
    def is_last_review(self) -> bool:
        return self.key == LAST

    def __str__(self) -> str:
        return "the last review" if self.is_last_review else f"step {self.number} of {self.total}"


class Course(Struct):
    done: dict[str, int] = {}  # by a step's key, the run whose commit holds it
    pending: list[str] = []  # the steps that were still to do when its last run began
    open: str = ""  # the step that its last run left undone
    carried: list[str] = []  # the keys of the steps whose edits are in `WorkState.kept`, while that is set
    base_passing_count: int | None = None  # tests that pass on the commit where the plan's branch begins
    through: int = 0
    total: int = 0
    finished: bool = False  # the last review has approved the whole
    goes_on: bool = False  # its last run came forward, so that it may have another in the same night
    spent: float = 0
    runs: int = 0  # that came forward
    makers: list[str] = []
    night: str = ""
    spent_that_night: float = 0
    rounds: int = 0  # answers of `progress` in a row, that night

    def turned_down(self, fates: Mapping[int, str]) -> set[str]:
        return {key for key, run in self.done.items() if fates.get(run) in ("rejected", "undone")}
