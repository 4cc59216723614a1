"""GitHub's published OpenAPI description: it judges each request, and completes and judges each reply."""

import json
import re
from functools import cache

from openapi_schema_validator import OAS30Validator

from tests.support.paths import REPOSITORY_ROOT

FILE = REPOSITORY_ROOT / ".tools/github-openapi.json"
BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


@cache
def spec():
    return json.loads(FILE.read_bytes())


def resolved(schema):
    while "$ref" in schema:
        kind, name = schema["$ref"].split("/")[2:]
        schema = spec()["components"][kind][name]
    return schema


def errors(schema, value):
    validator = OAS30Validator({**schema, "components": spec()["components"]})
    return [f"{error.json_path}: {error.message[:200]}" for error in validator.iter_errors(value)]


def request_errors(operation, query, body):
    parameters = {each["name"]: each for each in map(resolved, operation.get("parameters", []))}
    found = [f"unknown parameter {name}" for name in query if parameters.get(name, {}).get("in") != "query"]
    for name in query.keys() & parameters.keys():
        schema = parameters[name]["schema"]
        found += errors(schema, query[name] if schema["type"] == "string" else json.loads(query[name]))
    described = operation.get("requestBody", {})
    if body is None:
        return found + ["no body"] * described.get("required", False)
    schema = described["content"]["application/json"]["schema"]
    known = {key for each in [schema, *schema.get("oneOf", [])] for key in each.get("properties", {})}
    return found + errors(schema, body) + [f"unknown key {key}" for key in body.keys() - known]


def reply_schema(operation, status):
    described = resolved(operation["responses"].get(str(status), {}))
    return described.get("content", {}).get("application/json", {}).get("schema")


def completed(schema, value):
    """The value, with a blank for each required key that it lacks."""
    schema = resolved(schema)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        typed = [each for each in map(resolved, options) if (each.get("type") == "object") == isinstance(value, dict)]
        wanted = str(value.get("event", "")) if isinstance(value, dict) else ""
        return completed(next((it for it in typed if re.match(wanted, it.get("title", "").lower())), typed[0]), value)
    if isinstance(value, list):
        return [completed(schema["items"], each) for each in value]
    if not isinstance(value, dict):
        return value
    properties = schema.get("properties", {})
    assert value.keys() <= properties.keys(), f"GitHub has no {value.keys() - properties.keys()}"
    blanks = {
        key: _blank(properties.get(key, {"nullable": True})) for key in schema.get("required", []) if key not in value
    }
    return blanks | {key: completed(properties[key], each) for key, each in value.items()}


def _blank(schema):
    schema = resolved(schema)
    if parts := schema.get("allOf") or schema.get("oneOf"):
        return _blank(parts[0])
    if options := schema.get("enum"):
        return options[0]
    if schema.get("nullable"):
        return None
    return BLANKS[schema["type"]] if schema.get("type") in BLANKS else completed(schema, {})
