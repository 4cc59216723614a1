"""Which home runs a repository's work.

Spend, pauses and finished orders are recorded in a home's journal, so two homes on one repository would each pay for
every order, and neither would obey the other's `kill`.
"""

import shlex
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from automaton import files
from automaton.errors import Refusal
from automaton.storage import database

OWNER_FILE = "automaton-home"


class OwnedByOtherHomeError(Refusal):
    pass


class _Owner(msgspec.Struct):
    home: str
    git_dir: str  # A copy of the repository has the file too, and is a project of its own.


def find_owner(git_dir: Path) -> Path | None:
    """Return the home that owns the repository, or None if there is none or it has been moved or deleted."""
    try:
        owner = msgspec.json.decode((git_dir / OWNER_FILE).read_bytes(), type=_Owner)
        if owner.git_dir == str(git_dir) and Path(owner.home, database.FILE).exists():
            return Path(owner.home)
    except (OSError, msgspec.DecodeError):
        return None
    return None


def validate_owner(git_dir: Path, root: Path, home: Path) -> None:
    """Raise OwnedByOtherHomeError if a home other than `home` owns the repository at `root`."""
    owner = find_owner(git_dir)
    if owner and not _is_same_directory(owner, home):
        raise OwnedByOtherHomeError(
            f"{root} belongs to the home {owner}, and this command uses {home}. To keep its history and spend, set "
            f"AUTOMATON_HOME={shlex.quote(str(owner))}. To move it here without them, run `automaton init --take-over`."
        )


def claim_if_unowned(git_dir: Path, home: Path) -> None:
    if not find_owner(git_dir):
        with suppress(OSError):  # A full disk must not stop `status` or `kill`. The next command tries again.
            _write_owner(git_dir, home)


def take_over(git_dir: Path, project_id: str, home: Path) -> None:
    """Make `home` the owner, unless the present owner is running the project."""
    owner = find_owner(git_dir)
    with ExitStack() as stack:
        if owner and not _is_same_directory(owner, home):
            is_idle = stack.enter_context(files.lock(owner / "projects" / project_id / "lock"))
            if not is_idle:
                raise Refusal(
                    f"Cannot take over: the home {owner} is running this project. Wait for the run, or end it with "
                    f"`AUTOMATON_HOME={shlex.quote(str(owner))} automaton kill`."
                )
        database.Database(home).connection.close()  # A home without a journal owns nothing.
        _write_owner(git_dir, home)


def _write_owner(git_dir: Path, home: Path) -> None:
    files.write(git_dir / OWNER_FILE, msgspec.json.encode(_Owner(str(home), str(git_dir))), durable=True)


def _is_same_directory(owner: Path, home: Path) -> bool:
    return owner == home or (home.exists() and owner.samefile(home))
