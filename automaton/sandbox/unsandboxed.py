"""`sandbox: off`. A job still gets the private checkout, a cleared environment and an empty home, and nothing more."""

import os
from contextlib import ExitStack
from pathlib import Path

from automaton import files, process
from automaton.sandbox import dependency_masks, staging, state_directory, windows
from automaton.sandbox.base import Ended, Job, LimitKey, Loan, MustStop, OnLine, Setting
from automaton.sandbox.resources.monitor import ResourceMonitor
from automaton.sandbox.resources.process_tree import ProcessTree

_NETWORK = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS")


class Off:
    def __init__(self, setting: Setting) -> None:
        self.setting, self.given, self.state = setting, setting.store / "given", setting.store / "state"

    def run(self, job: Job, on_line: OnLine, must_stop: MustStop) -> Ended:
        setting, home = self.setting, self.setting.store / "home"
        staging.give(self.given, job)
        files.empty(home)
        with ExitStack() as stack:
            for name in stack.enter_context(staging.places(setting, setting.loans)):
                self._lend(stack, name, setting.loans[name])
            stack.enter_context(staging.cache(job.cache))
            if files.WINDOWS:
                windows.relink(setting)
            stack.enter_context(state_directory.create_state_directory(self.state, job))
            ended = self._watch(job, home, on_line, must_stop)
        if ended.violation and ended.violation.key == LimitKey.DISK:
            staging.remove_private_copies(setting.store)
        return ended

    def _list_scratch_directories(self, job: Job, home: Path) -> list[Path]:
        return [home, self.state, job.cache.path] if job.cache else [home, self.state]

    def _watch(self, job: Job, home: Path, on_line: OnLine, must_stop: MustStop) -> Ended:
        setting = self.setting
        env = {name: value for name, value in os.environ.items() if job.hosts and name.upper() in _NETWORK}
        if job.hosts:  # The model gateway is on loopback, which the operator's proxy cannot reach.
            direct_hosts = [env.pop(name) for name in ("no_proxy", "NO_PROXY") if name in env]
            names = ("NO_PROXY",) if files.WINDOWS else ("NO_PROXY", "no_proxy")
            env |= dict.fromkeys(names, ",".join(filter(None, [*direct_hosts[:1], "127.0.0.1"])))
        env |= staging.environment(setting, job, setting.checkout, home)
        env["PATH"] = os.pathsep.join(filter(None, [env["PATH"], os.environ.get("PATH")]))
        if files.WINDOWS:
            env = windows.profile(home) | env
        launch = process.Launch(process.tethered(job.argv, self.given / staging.STDIN), env, setting.checkout)
        monitor = ResourceMonitor(setting, ProcessTree(), self._list_scratch_directories(job, home))
        return monitor.watch_job(launch, on_line, must_stop)

    def _lend(self, stack: ExitStack, name: str, loan: Loan) -> None:
        target = self.setting.checkout / name
        files.remove(target)
        stack.callback(Path.mkdir, target, parents=True, exist_ok=True)
        stack.callback(files.remove, target)
        if loan.scratch:  # moved in, not linked, so that a workspace's relative links stay inside the checkout
            masks = dependency_masks.find_mount_masks(self.setting, loan.source)
            copy = staging.private_copy(self.setting.store, name, loan.source, masks)
            copy.rename(target)
            stack.callback(lambda: target.is_dir() and target.rename(copy))
        else:
            files.link_folder(target, loan.source)
