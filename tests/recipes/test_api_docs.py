"""api-docs: from a changed OpenAPI file to a proposal, and what it takes for a page that is behind."""

import json
from datetime import date

import pytest
import yaml

from automaton.domain.recipe import Scene
from automaton.git import history
from automaton.git.command import Git
from automaton.recipes.api_docs.detector import detect
from tests.recipes.test_docs_recipes import DONE, facts, settle

ROUTES = ("/pets/{id}", "/pets", "/owners")
TEXT = {"type": "string"}
LIST = "## GET /v1/pets\n\n## GET /v1/owners\n"
PAGE = "## GET /v1/pets/:id\n\n- `id` (optional): string\n- `name`: string, by default Rex\n\n"
CURL = "".join(f"## Try\n\n```\ncurl -X GET https://example.com{route}\n```\n" for route in ROUTES)


def api(fields=("id", "name"), routes=ROUTES, wrap=lambda pet: pet, server="/v1", required=(), **own):
    properties = {name: own.get(name, TEXT | {"default": "Rex"}) for name in fields}
    pet = wrap({"type": "object", "properties": properties, "required": list(required)})
    body = {"application/json": {"schema": {"$ref": "#/components/schemas/Pet"}}}
    paths = {route: {"get": {"responses": {200: {"content": body}}}} for route in routes}
    return {"openapi": "3.1.0", "servers": [{"url": server}], "paths": paths, "components": {"schemas": {"Pet": pet}}}


@pytest.mark.parametrize(("file", "dump"), [("openapi.yaml", yaml.dump), ("api/spec.json", json.dumps)])
def test_api_docs_follow_changed_operations_and_schemas(world, file, dump):
    settle(world, {file: dump(api()), "docs/api.md": PAGE + LIST, "README.md": "Try /pets/1 some day.\n"})
    world.commit("Grow", {file: dump(api(("id", "name", "description"), [*ROUTES, "/strays"]))})
    found = [(each["name"], each["change"], each["docs"]) for each in facts(world, "api-docs")["changes"]]
    assert found == [("Pet", "changed", ["docs/api.md"]), ("GET /strays", "added", ["docs/api.md"])]
    world.agents(f"echo '## GET /v1/strays' >> docs/api.md; {DONE}")
    [run] = world.json("run", "api-docs")["runs"]
    assert run["outcome"] == "proposed" and "properties.description" in world.prompt(run, "checker")


def test_prose_and_order_change_no_api(world):
    settle(world, {"openapi.yaml": yaml.dump(api()), "docs/api.md": PAGE + LIST})
    after = api(("name", "id"), wrap=lambda pet: pet | {"description": "Other words."})
    world.commit("Edit", {"openapi.yaml": yaml.dump(after, sort_keys=False)})
    done = world.json("run", "api-docs")
    assert (done["runs"], [skip["reason"] for skip in done["skipped"]]) == ([], ["no-changes"])


def test_a_broken_openapi_file_is_an_error_that_names_it(world):
    world.commit("Break", {"openapi.yaml": "openapi: 3.0.0\npaths: [\n"})
    [run] = world.json("run", "api-docs", code=1)["runs"]
    assert "openapi.yaml cannot be read" in run["reason"] and not run["calls"]


MORE, FEWER = api(("id", "name", "age")), api(("id",))
CASES = {
    "a listed field goes": (FEWER, PAGE, "still has name"),
    "a field comes": (MORE, PAGE, "and not age"),
    "a default changes": (api(name=TEXT | {"default": "Fido"}), PAGE, "gives Rex for name"),
    "a field is required": (api(required=["id"]), PAGE, "does not give id as required"),
    "an operation goes": (api(routes=ROUTES[1:]), PAGE, "still has it"),
    "a schema is wrapped": (api(wrap=lambda pet: {"allOf": [pet]}), PAGE, None),
    "a schema moves to another file": (api(wrap=lambda _: {"$ref": "pet.yaml"}), PAGE, None),
    "a route moves to another file": (api() | {"paths": {"/pets/{id}": {"$ref": "pets.yaml"}}}, PAGE, None),
    "and loses a field": (FEWER | {"paths": {"/pets/{id}": {"$ref": "pets.yaml"}}}, PAGE, None),
    "a parameter is renamed": (api(routes=["/pets/{petId}", *ROUTES[1:]]), PAGE + LIST, None),
    "a word in prose": (FEWER, "## GET /pets/{id}\n\nGive it a name.\n", None),
    "another version": (FEWER, PAGE.replace("v1", "v2"), None),
    "the docs came first": (MORE, f"{PAGE}## Notes\n\nEach has an `age`.\n", None),
    "the docs agree": (api(required=["id"]), PAGE.replace("optional", "required"), None),
    "a page lists a few fields": (MORE, "## GET /pets/{id}\n\n- `id`: string\n", None),
    "another operation's fields": (FEWER, "# GET /pets\n\n## POST /toys\n\n- `name`: string\n", None),
    "examples are no reference": (api(routes=[*ROUTES, "/strays"]), CURL, None),
    "a route is there without its method": (api(routes=[*ROUTES, "/strays"]), f"{PAGE}{LIST}See /strays.\n", None),
}


@pytest.mark.parametrize(("after", "page", "why"), CASES.values(), ids=CASES)
def test_only_a_page_that_is_plainly_behind_is_a_hit(world, after, page, why):
    since = world.commit("Seed", {"openapi.json": json.dumps(api()), "docs/api.md": page})
    head, git = world.commit("Edit", {"openapi.json": json.dumps(after)}), Git(world.root, world.env)
    commits = history.between(git, since, head)
    found = detect(Scene(git=git, head=head, start=head, since=since, commits=commits, execute=None, today=date.min))
    assert why in found.verifier_context if why else found.skip
