"""The modes that touched files are given."""

import os

import pytest

from automaton.git.change_tracker import Traces


@pytest.mark.parametrize("mask", [0o002, 0o027, 0o077])
def test_modes_follow_the_umask_which_is_never_set_because_threads_share_it(tmp_path, monkeypatch, mask):
    (root := tmp_path / "checkout").mkdir()
    set_umask = os.umask
    monkeypatch.setattr(os, "umask", lambda _: pytest.fail("the umask was set"))
    before = set_umask(mask)
    try:
        (traces := Traces(root, tmp_path / "mark")).begin(None)
        (root / "folder").mkdir(0o700), (root / "plain").touch(0o600), (root / "program").touch(0o700)
        traces.collect()
        traces.normalise(lambda _: b"")
    finally:
        set_umask(before)
    modes = {path.name: path.stat().st_mode & 0o777 for path in root.glob("[!.]*")}
    assert modes == {"folder": 0o777 & ~mask, "plain": 0o666 & ~mask, "program": 0o777 & ~mask}
    assert sorted(os.listdir(tmp_path)) == ["checkout", "mark"]
