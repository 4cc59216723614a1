"""Mounted dependencies give a job the packages, and no credential file or cache of the operator's."""

import os
import shutil

import pytest

from automaton.sandbox import dependency_masks

SECRET = "hunter2-correct-horse"
SITE_PACKAGES = ".venv/lib/python3.11/site-packages"
PRIVATE_FILES = [
    ".venv/.env.local",
    ".venv/uv.toml",
    ".venv/notes/database.txt",
    ".venv/bin/.env",
    ".venv/bin/service-account.json",
    ".venv/etc/jupyter/jupyter_server_config.json",
    ".venv/src/tool/.git/config",
    f"{SITE_PACKAGES}/client.pem",
    f"{SITE_PACKAGES}/library/.env.production",
    f"{SITE_PACKAGES}/library/.cache/response",
    "node_modules/.npmrc",
    "node_modules/.cache/babel-loader/0a1b.json",
    "node_modules/.vite/deps/_metadata.json",
    "node_modules/.astro/data-store.json",
    "node_modules/.unknown-tool/state",
    "node_modules/token.txt",
    "node_modules/dep/.env",
    "node_modules/dep/config/production.env",
    "node_modules/dep/.npmrc.bak",
    "node_modules/@scope/dep/config/.ENV.Local",
    "node_modules/dep/node_modules/.cache/webpack/0.pack",
    "node_modules/.pnpm/dep@1.0.0/node_modules/dep/.netrc",
    "packages/web/node_modules/.cache/turbo/output.log",
]
PACKAGE_FILES = [
    ".venv/pyvenv.cfg",
    ".venv/bin/tool",
    ".venv/etc/jupyter/extension.json",
    ".venv/src/tool/tool.py",
    f"{SITE_PACKAGES}/certifi/cacert.pem",
    f"{SITE_PACKAGES}/library/credentials.py",
    f"{SITE_PACKAGES}/library/.env.example",
    f"{SITE_PACKAGES}/editable.pth",
    "node_modules/.bin/tool",
    "node_modules/.prisma/client/index.js",
    "node_modules/.pnpm/dep@1.0.0/node_modules/dep/index.js",
    "node_modules/dep/cache/index.js",
    "node_modules/dep/.environment.js",
    "node_modules/@scope/dep/package.json",
    "packages/web/node_modules/inner/index.js",
]
OTHER_FILES = {
    f"{SITE_PACKAGES}/extension-1.dist-info/RECORD": "../../../etc/jupyter/extension.json,sha256=0,1\n",
    "node_modules/.package-lock.json": f'{{"resolved": "https://me:{SECRET}@registry.invalid/dep.tgz"}}',
    "node_modules/.modules.yaml": f"registries:\n  default: https://{SECRET}@registry.invalid/\n",
    f"{SITE_PACKAGES}/tool-1.dist-info/direct_url.json": f'{{"url": "https://me:{SECRET}@git.invalid/tool"}}',
    ".venv/bin/activate": f"export DATABASE_PASSWORD={SECRET}\n",
}
SEARCH_FOR_SECRET = f"grep -rs {SECRET[:7]} .venv/ node_modules/ packages/"


@pytest.fixture
def project(world):
    world.commit("chore: add", {".gitignore": ".venv\nnode_modules\n", "packages/web/index.js": ""})
    world.write(dict.fromkeys(PRIVATE_FILES, SECRET) | dict.fromkeys(PACKAGE_FILES, "package\n") | OTHER_FILES)
    return world


def disable_overlays(project):
    script = f'#!/bin/sh\ncase "$*" in *--tmp-overlay*) exit 1;; esac\nexec {shutil.which("bwrap")} "$@"\n'
    (project.bin / "bwrap").unlink(missing_ok=True)
    project.write({"bwrap": script}, project.bin)


def test_masked_copy_has_every_package_file_and_no_secret(project, tmp_path):
    copy = tmp_path / "copy"
    for name in (".venv", "node_modules", "packages/web/node_modules"):
        source = project.root / name
        dependency_masks.copy_masked(source, copy / name, dependency_masks.find_masks(source))

    contents = {path.relative_to(copy).as_posix(): path.read_text() for path in copy.rglob("*") if path.is_file()}
    assert set(contents) == {*PACKAGE_FILES, *OTHER_FILES}
    assert [name for name, content in contents.items() if SECRET in content] == []
    assert contents["node_modules/.package-lock.json"] == '{"resolved": "https://registry.invalid/dep.tgz"}'


@pytest.mark.parametrize("has_overlays", [True, False])
def test_maker_and_check_read_packages_and_no_secret(project, has_overlays):
    if not has_overlays:
        disable_overlays(project)
    write_cache = "mkdir -p node_modules/.cache && echo new > node_modules/.cache/new"
    project.charter(check=f"cat {' '.join(PACKAGE_FILES)} && {write_cache} && ! {SEARCH_FOR_SECRET} | grep .")

    run = project.order(f"echo searched >> notes.txt; {SEARCH_FOR_SECRET} >> notes.txt; true")

    assert run["outcome"] == "proposed"
    assert project.git("show", "automaton/N-01:notes.txt") == "first\nsearched"
    assert all((project.root / name).read_text() == SECRET for name in PRIVATE_FILES)


@pytest.mark.parametrize("has_overlays", [True, False])
def test_read_paths_unmasks_only_the_path_that_it_names(project, has_overlays):
    if not has_overlays:
        disable_overlays(project)
    project.write({"node_modules/.cache/mongodb/mongod": "program\n", ".venv/nltk_data/words": "corpus\n"})
    check = f"cat node_modules/.cache/mongodb/mongod .venv/nltk_data/words && ! {SEARCH_FOR_SECRET} | grep ."
    project.charter(check=check, read_paths="node_modules/.cache/mongodb, .venv/nltk_data")

    assert project.order()["check"]["output"].split() == ["program", "corpus"]


def test_only_changed_directories_are_listed_again(project, monkeypatch):
    node_modules = project.root / "node_modules"
    dependency_masks.find_masks(node_modules)
    project.write({"node_modules/dep/cache/.env": SECRET})
    os.utime(node_modules / "dep/cache", (1, 1))
    listed_directories = []
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed_directories.append(path) or scandir(path))

    assert "dep/cache/.env" in dependency_masks.find_masks(node_modules)
    assert listed_directories == [str(node_modules / "dep/cache")]
