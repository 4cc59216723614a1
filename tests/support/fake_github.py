"""A stand-in for one repository on GitHub, acme/shop, with a real bare repository behind it."""

import itertools
import re
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from tests.support.fake_github_server import Failure, Server, route

URL = "https://github.com/acme/shop.git"
HOOK = """#!/bin/sh
while read -r _ _ ref; do
    ! grep -qx "$ref" protected 2>/dev/null || { echo "GH006: Protected branch update failed for $ref." >&2; exit 1; }
done
"""
ME, MATE, STRANGER, HELPER, BOT = "operator", "teammate", "stranger", "triager", "renovate[bot]"
RIGHTS = {ME: "admin", MATE: "write", HELPER: "read"}
REPOSITORY = {"full_name": "acme/shop", "default_branch": "main"}


def user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class Hub:
    token = "made-up-github-token"

    def __init__(self, world):
        self.world, self.bare = world, world.folder / "hub.git"
        self.time, self.ids = datetime(2027, 3, 1, 20, tzinfo=UTC).timestamp(), itertools.count(1000)
        self.issues, self.runs, self.alerts, self.logs, self.settings = {}, [], [], {}, {}
        self.requests, self.violations, self.failures = [], [], {}
        self.renamed = False  # to acme/store
        self.after = lambda request: False  # called once a request has taken effect; True loses its reply
        world.git("init", "-q", "--bare", "--initial-branch=main", str(self.bare))
        world.write({"hooks/pre-receive": HOOK}, self.bare)
        world.git("config", "--global", f"url.{self.bare}.insteadOf", URL)
        world.git("remote", "add", "origin", URL)
        world.git("push", "-qu", "origin", "main")

    # What people do there.

    def git(self, *args, stdin=None, **env):
        argv = ["git", "--git-dir", self.bare, *args]
        done = subprocess.run(argv, env=self.world.env | env, input=stdin, capture_output=True, text=True)
        return done.stdout.strip()

    def tip(self, branch):
        return self.git("rev-parse", "-q", "--verify", f"refs/heads/{branch}")

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def push(self, branch, files, message="Change things", on="main"):
        parent, index = self.tip(branch) or self.tip(on), {"GIT_INDEX_FILE": str(self.bare / "scratch")}
        self.git("read-tree", parent, **index)
        for name, text in files.items():
            blob = self.git("hash-object", "-w", "--stdin", stdin=text)
            self.git("update-index", "--add", "--cacheinfo", f"100644,{blob},{name}", **index)
        commit = self.git("commit-tree", "-p", parent, "-m", message, self.git("write-tree", **index))
        self.git("update-ref", f"refs/heads/{branch}", commit)
        return commit

    @contextmanager
    def offline(self):
        moved = {path: path.rename(path.with_name("away")) for path in (self.socket, self.bare)}
        yield
        for path, away in moved.items():
            away.rename(path)

    def protect(self, branch):
        (self.bare / "protected").write_text(f"refs/heads/{branch}\n")

    def now(self):
        self.time += 1
        return f"{datetime.fromtimestamp(self.time, UTC):%Y-%m-%dT%H:%M:%SZ}"

    def open_issue(self, title="It crashes", body="On start.", by=STRANGER, labels=(), **pull):
        number = len(self.issues) + 1
        self.issues[number] = {"number": number, "title": title, "body": body, "by": by, "state": "open", **pull}
        self.issues[number] |= {"labels": [], "events": [], "comments": [], "lines": [], "updated_at": self.now()}
        self.label(number, *labels, by=by)
        return number

    def open_pull(self, branch, files=None, by=MATE, base="main", title="A change", **more):
        if files:
            self.push(branch, files)
        more = {"fork": False, "draft": False, "merged": None, "auto_merge": None} | more
        return self.open_issue(title, by=by, head=branch, base=base, sha=self.tip(branch), **more)

    def label(self, number, *names, by=MATE):
        issue = self.issues[number]
        for name in (each for each in names if each not in issue["labels"]):
            issue["labels"].append(name)
            event = {"id": next(self.ids), "event": "labeled", "actor": user(by), "label": {"name": name}}
            issue["events"].append(event | {"created_at": self._touch(issue)})

    def comment(self, number, body, by=MATE, **line):
        made = {"id": next(self.ids), "body": body, "user": user(by), "created_at": self._touch(self.issues[number])}
        self.issues[number]["lines" if line else "comments"].append(made | line | {"updated_at": made["created_at"]})
        return made

    def edit_body(self, number, body, by):
        issue = self.issues[number]
        issue |= {"body": body, "last_edit": {"lastEditedAt": self._touch(issue), "editor": {"login": by}}}

    def rename(self, number, title, by):
        issue = self.issues[number]
        event = {"id": next(self.ids), "event": "renamed", "actor": user(by), "created_at": self._touch(issue)}
        issue["events"].append(event | {"rename": {"from": issue["title"], "to": title}})
        issue["title"] = title

    def close(self, number):
        self.issues[number] |= {"state": "closed", "updated_at": self.now()}

    def merge(self, number, method="merge"):
        self.notice_pushes()
        pull = self.issues[number]
        base, head = self.tip(pull["base"]), pull["sha"]
        tree, *conflicts = self.git("merge-tree", "--write-tree", base, head).split("\n")
        if conflicts:
            raise Failure(405, "Pull Request is not mergeable")
        parents = ["-p", base, *(["-p", head] if method == "merge" else [])]
        pull["merged"] = self.git("commit-tree", *parents, "-m", f"{pull['title']} (#{number})", tree)
        self.git("update-ref", f"refs/heads/{pull['base']}", pull["merged"])
        said = pull["body"] + self.git("log", "--format=%B", f"{base}..{head}")
        for each in {number, *map(int, re.findall(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)", said))}:
            self.close(each)

    def workflow(self, branch, log="", conclusion="failure", name="tests", fork=False, event="push"):
        number = next(self.ids)
        self.logs[number] = log
        run = {"id": number, "name": name, "workflow_id": sum(name.encode()), "conclusion": conclusion}
        run |= {"status": "completed", "head_branch": branch, "head_sha": self.tip(branch), "event": event}
        names = {"repository": "acme/shop", "head_repository": "other/shop" if fork else "acme/shop"}
        self.runs.insert(0, run | {key: {"full_name": each} for key, each in names.items()})

    def alert(self, package, patched="2.0.0"):
        weakness = {"package": {"name": package, "ecosystem": "pip"}, "vulnerable_version_range": "< 2.0.0"}
        weakness |= {"severity": "high", "first_patched_version": patched and {"identifier": patched}}
        found = {"number": len(self.alerts) + 1, "state": "open", "dependency": {"manifest_path": "requirements.txt"}}
        advisory = {"ghsa_id": "GHSA-made-up", "summary": f"{package}.load runs code", "description": "Do not."}
        self.alerts.insert(0, found | {"security_vulnerability": weakness, "security_advisory": advisory})

    def pulls(self):
        self.notice_pushes()
        return [each for each in self.issues.values() if "head" in each]

    def said(self, number):
        """The operator's comments."""
        return [each["body"] for each in self.issues[number]["comments"] if each["user"]["login"] == ME]

    def asked(self):
        """The requests since this was last called."""
        found, self.requests = self.requests, []
        return found

    def notice_pushes(self):
        tips = dict(
            row.split()
            for row in self.git("for-each-ref", "--format=%(refname:short) %(objectname)").split("\n")
            if row
        )
        for pull in (each for each in self.issues.values() if "head" in each and each["state"] == "open"):
            if pull["head"] not in tips:
                self.close(pull["number"])
            elif pull["sha"] != tips[pull["head"]]:
                pull |= {"sha": tips[pull["head"]], "updated_at": self.now()}

    def _touch(self, issue):
        issue["updated_at"] = self.now()
        return issue["updated_at"]

    # What the API does.

    def _found(self, number):
        if number not in self.issues:
            raise Failure(404, "Not Found")
        return self.issues[number]

    def _common(self, it):
        shown = {key: it[key] for key in ("number", "title", "body", "state", "updated_at")}
        return shown | {"user": user(it["by"]), "labels": [{"name": name} for name in it["labels"]]}

    def _issue(self, it):
        pull = {"pull_request": {}, "draft": it["draft"]} if "head" in it else {}
        return self._common(it) | {"comments": len(it["comments"])} | pull

    def _pull(self, it):
        origin = {"full_name": "other/shop"} if it["fork"] else REPOSITORY
        return self._common(it) | {
            "node_id": f"PR_{it['number']}",
            "html_url": f"https://github.com/acme/shop/pull/{it['number']}",
            "head": {"ref": it["head"], "sha": it["sha"], "repo": origin},
            "base": {"ref": it["base"], "sha": self.tip(it["base"]), "repo": REPOSITORY},
            "merged_at": it["merged"] and it["updated_at"],
            "merge_commit_sha": it["merged"],
            "auto_merge": it["auto_merge"],
        }

    def _fits(self, body):
        if len(body) > 65_536:
            raise Failure(422, "Validation Failed", errors=[{"code": "custom", "message": "body is too long"}])

    def graphql(self, body):
        if "lastEditedAt editor { login }" in body["query"]:
            last_edit = self.issues[body["variables"]["number"]].get("last_edit")
            return {"data": {"repository": {"issue": last_edit or {"lastEditedAt": None, "editor": None}}}}
        given = body["variables"]["input"]
        pull = self.issues[int(given["pullRequestId"].removeprefix("PR_"))]
        if "disablePullRequestAutoMerge(" in body["query"]:
            pull["auto_merge"] = None
        elif not self.settings.get("allow_auto_merge"):
            return {"data": None, "errors": [{"type": "UNPROCESSABLE", "message": "Auto merge is not allowed"}]}
        else:
            assert "enablePullRequestAutoMerge(" in body["query"] and given["expectedHeadOid"] == pull["sha"]
            pull["auto_merge"] = {"merge_method": given["mergeMethod"].lower()}
        return {"data": {}}

    @route("GET", "/user")
    def _user(self):
        return user(ME) | {"user_view_type": "private"}

    @route("GET", "")
    def _repository(self):
        return REPOSITORY | self.settings | ({"full_name": "acme/store"} if self.renamed else {})

    @route("GET", "branches/{branch}")
    def _branch(self, name):
        listed = self.bare / "protected"
        return {"name": name, "protected": listed.exists() and f"refs/heads/{name}" in listed.read_text().split()}

    @route("GET", "collaborators/{username}/permission")
    def _permission(self, login):
        if login not in RIGHTS:
            raise Failure(404, "Not Found")
        return {"permission": RIGHTS[login]}

    @route("GET", "issues")
    def _issues(self, state, since="", sort="created"):
        found = [it for it in self.issues.values() if state in ("all", it["state"]) and it["updated_at"] >= since]
        found.sort(key=lambda it: it["updated_at" if sort == "updated" else "number"], reverse=True)
        return list(map(self._issue, found))

    @route("GET", "issues/{issue_number}")
    def _one_issue(self, number):
        return self._issue(self._found(number))

    @route("GET", "issues/{issue_number}/events")
    def _events(self, number):
        return self._found(number)["events"]

    @route("GET", "issues/{issue_number}/comments")
    def _comments(self, number):
        return self._found(number)["comments"]

    @route("POST", "issues/{issue_number}/comments", 201)
    def _add_comment(self, number, body):
        self._found(number), self._fits(body)
        return self.comment(number, body, by=ME)

    @route("POST", "issues/{issue_number}/labels")
    def _add_labels(self, number, labels):
        self.label(self._found(number)["number"], *labels, by=ME)
        return [{"name": name} for name in self.issues[number]["labels"]]

    @route("DELETE", "issues/{issue_number}/labels/{name}")
    def _remove_label(self, number, name):
        if name not in (issue := self._found(number))["labels"]:
            raise Failure(404, "Label does not exist")
        issue["labels"].remove(name)
        self._touch(issue)
        return [{"name": name} for name in issue["labels"]]

    @route("GET", "pulls")
    def _pulls(self, head, state):
        found = [it for it in self.pulls() if f"acme:{it['head']}" == head and state in ("all", it["state"])]
        return list(map(self._pull, reversed(found)))

    @route("POST", "pulls", 201)
    def _open(self, title, head, base, body):
        self._fits(body)
        if not (self.tip(head) and self.tip(base)) or len(title) > 256:
            raise Failure(422, "Validation Failed", errors=[{"code": "invalid", "field": "base"}])
        if any((it["head"], it["base"], it["state"]) == (head, base, "open") for it in self.pulls()):
            said = f"A pull request already exists for acme:{head}."
            raise Failure(422, "Validation Failed", errors=[{"code": "custom", "message": said}])
        return self._pull(self.issues[self.open_pull(head, by=ME, base=base, title=title, body=body)])

    @route("GET", "pulls/{pull_number}")
    def _one_pull(self, number):
        return self._pull(self._found(number))

    @route("PATCH", "pulls/{pull_number}")
    def _edit(self, number, **changes):
        self._fits(changes.get("body", ""))
        self._found(number).update(changes, updated_at=self.now())
        return self._one_pull(number)

    @route("PUT", "pulls/{pull_number}/merge")
    def _merge(self, number, sha, merge_method):
        if (pull := self._found(number))["sha"] != sha:
            raise Failure(409, "Head branch was modified. Review and try the merge again.")
        if self._branch(pull["base"])["protected"]:
            raise Failure(405, "At least 1 approving review is required by reviewers with write access.")
        self.merge(number, merge_method)
        return {"merged": True, "sha": pull["merged"]}

    @route("GET", "pulls/{pull_number}/comments")
    def _lines(self, number):
        return self._found(number)["lines"]

    @route("GET", "pulls/{pull_number}/reviews")
    def _reviews(self, number):
        return self._found(number).get("reviews", [])

    @route("GET", "actions/runs")
    def _runs(self, status, exclude_pull_requests):
        return {"workflow_runs": [run for run in self.runs if run["status"] == status]}

    @route("GET", "actions/runs/{run_id}/jobs")
    def _jobs(self, number):
        steps = [{"name": "Install", "conclusion": "success"}, {"name": "Test", "conclusion": "failure"}]
        return {"jobs": [{"id": number, "name": "linux", "conclusion": "failure", "steps": steps}]}

    @route("GET", "actions/jobs/{job_id}/logs", 302)
    def _log(self, number):
        return f"https://logs.invalid/logs/{number}"

    @route("GET", "dependabot/alerts")
    def _alerts(self, state):
        return [each for each in self.alerts if each["state"] == state]


@contextmanager
def serving(world):
    """The real gh, with a made-up token, in front of the stand-in."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run these with scripts/test --all"
    made, short = Hub(world), Path(tempfile.mkdtemp(prefix="hub-"))  # a socket's path must be short
    made.socket = short / "socket"
    server = Server(made.socket, made)
    world.write({".config/gh/config.yml": f"http_unix_socket: {made.socket}\n"}, world.user_home)
    world.write({"env": f"GH_TOKEN={made.token}\n"}, world.home)
    if (program := shutil.which("gh")) != "/usr/bin/gh":
        (world.bin / "gh").symlink_to(program)
    yield made
    server.shutdown()
    server.server_close()
    shutil.rmtree(short)
    assert not made.violations, "\n".join(each[-250:] for each in dict.fromkeys(made.violations))
