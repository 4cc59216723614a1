"""A thread that does one thing whenever it is woken."""

import threading
from collections.abc import Callable

from automaton import process


class Worker(threading.Thread):
    """However often it is woken during a step, it takes exactly one more."""

    def __init__(self, name: str, say: Callable[[str], None]) -> None:
        super().__init__(name=name)
        self.say, self.woken = say, threading.Event()

    def wake(self) -> None:
        self.woken.set()

    def stop(self) -> None:
        process.interrupted.set()
        self.wake()
        self.join()

    def run(self) -> None:
        while not process.interrupted.is_set():
            self.woken.wait()
            self.woken.clear()
            try:
                if not process.interrupted.is_set():
                    self.step()
            except Exception as error:  # such as a full disk, which may be over by the next step
                self.say(f"{self.name}: {type(error).__name__}: {error}. It is tried again at the next poll.")

    def step(self) -> None:
        raise NotImplementedError
