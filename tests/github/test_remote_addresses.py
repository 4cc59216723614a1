"""Which host a remote stands for. The real `ssh -G` resolves aliases, and connects to nothing."""

import pytest

from automaton.git.user_repository import UserRepo
from automaton.github import addresses

SSH_CONFIG = """
Host work github.com-work
    HostName github.com
Host firewall
    HostName ssh.github.com
    Port 443
Host gitlab github.com-lookalike
    HostName gitlab.corp.example
Host pinned.example
    HostName 192.0.2.7
Match originalhost shared user deploy
    HostName github.com
"""
GITHUB_URL = "https://github.com/team/app.git"


@pytest.fixture
def repo(world):
    world.write({"ssh config": SSH_CONFIG}, world.folder)
    world.git("config", "core.sshCommand", f"ssh -F '{world.folder}/ssh config'")
    return UserRepo(world.root)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("url", "expected_host"),
    [
        ("git@github.com:team/app.git", "github.com"),
        ("https://user:token@www.github.com/team/app/", "github.com"),
        ("ssh://git@ssh.github.com:443/team/app.git", "github.com"),
        ("work:team/app", "github.com"),
        ("git@github.com-work:team/app", "github.com"),
        ("git+ssh://git@firewall/team/app", "github.com"),
        ("deploy@shared:team/app", "github.com"),
        ("git@shared:team/app", "shared"),
        ("git@gitlab:team/app", "gitlab.corp.example"),
        ("git@github.com-lookalike:team/app", "gitlab.corp.example"),
        ("git@github.com-unconfigured:team/app", "github.com-unconfigured"),
        ("git@nas:team/app", "nas"),
        ("git@pinned.example:team/app", "pinned.example"),
        ("https://work/team/app", "work"),
        ("http://localhost:3000/team/app.git", "localhost"),
        ("https://github.com-mirror.example/team/app", "github.com-mirror.example"),
    ],
)
def test_url_resolves_to_the_host_that_git_connects_to(repo, url, expected_host):
    assert str(addresses.resolve_url(repo, url)) == f"{expected_host}/team/app"


@pytest.mark.parametrize(
    "url", ["/srv/team/app", "../team/app", "C:/team/app", "file://nas/team/app", "-oProxyCommand=x@host:team/app", ""]
)
def test_local_path_or_option_is_no_address(repo, url):
    assert addresses.resolve_url(repo, url) is None


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("url", "settings", "expected_url"),
    [
        ("git@work:team/app", [], GITHUB_URL),
        ("git@gitlab:team/app", [], "https://gitlab.corp.example/team/app.git"),
        ("gh:team/app", [("url.git@github.com:.insteadOf", "gh:")], GITHUB_URL),
        ("work:team/app", [("url.git@gitlab:.insteadOf", "work:")], "https://gitlab.corp.example/team/app.git"),
        (GITHUB_URL, [("url.git@gitlab:.insteadOf", "https://github.com/")], None),
        (GITHUB_URL, [("url.git@gitlab:.pushInsteadOf", "https://github.com/")], None),
        (GITHUB_URL, [("remote.origin.pushurl", "git@gitlab:team/app")], None),
        (GITHUB_URL, [("remote.origin.pushurl", "git@work:me/private")], "https://github.com/me/private.git"),
        (GITHUB_URL, [("remote.origin.pushurl", GITHUB_URL), ("remote.origin.pushurl", "git@nas:team/app")], None),
    ],
)
def test_refused_push_falls_back_only_to_the_repository_that_refused_it(world, repo, url, settings, expected_url):
    world.git("remote", "add", "origin", url)
    for key, value in settings:
        world.git("config", "--add", key, value)

    assert addresses.find_https_url(repo, "origin", for_push=True) == expected_url


def test_alias_is_not_taken_for_github_when_ssh_cannot_resolve_it(world, repo):
    world.git("config", "core.sshCommand", "false")

    assert str(addresses.resolve_url(repo, "git@work:team/app")) == "work/team/app"
