"""A night as a guest on someone's laptop."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from automaton import notifications

NICENESS = 10
SHORT_SECONDS = 2  # no machine falls asleep in these, and a night that ends in them is spared an import


def low_battery(floor_percent: float) -> str | None:
    if not floor_percent:
        return None
    import psutil

    try:
        battery = psutil.sensors_battery()
    except (OSError, ValueError, NotImplementedError):
        return None
    if not battery or battery.power_plugged is not False or battery.percent >= floor_percent:
        return None
    return f"the battery is at {battery.percent:.0f}%, under battery_floor_percent ({floor_percent:g}); plug it in"


@contextmanager
def working() -> Iterator[None]:
    """Awake, and from now on at low priority."""
    _step_back()
    with awake():
        yield


@contextmanager
def awake() -> Iterator[None]:
    done = threading.Event()
    keeper = threading.Thread(target=_keep_awake, args=[done], daemon=True)
    keeper.start()
    try:
        yield
    finally:
        done.set()
        keeper.join(5)


def _step_back() -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            import psutil

            psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            os.nice(max(NICENESS - os.nice(0), 0))


def _keep_awake(done: threading.Event) -> None:
    if not done.wait(SHORT_SECONDS):
        from wakepy import keep

        notifications.find_session()
        with keep.running(on_fail="pass"):  # a machine with no desktop has nothing to ask, and does not doze
            done.wait()
