"""What all vendors' CLIs share: choosing a credential and a route, and reading events."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import structs

from automaton import secrets
from automaton.config.models import Model
from automaton.domain.run import Trouble
from automaton.harness import credentials
from automaton.harness.base import DECODER, BadLogin, Json, NotInstalled, Reply, Unusable, json_object
from automaton.harness.credentials import Credential
from automaton.proxy.route import FormatName, Route
from automaton.sandbox import program_mounts

MIN_TOKEN_LIFETIME_SECONDS = 300  # A token that expires sooner is not worth a call.
MAX_OBJECT_COUNT = 200
NO_KEY = Credential("key", "none")  # For a server of the operator's that asks for none.


class Cli:
    title: str
    program_name: str
    how_to_install: str
    how_to_log_in: str
    key_names: tuple[str, ...] = ()
    url_name = ""  # The variable in which its users give another API address.
    vendor_hosts: tuple[str, ...] = ()  # The only hosts that get its login by default.
    vendor: str | None = None
    default_model_names: tuple[str, ...] = ()
    renews_login = False

    def __init__(self, model: Model, keys: Mapping[str, str], billing: str, project: Path) -> None:
        if not (program := program_mounts.find(self.program_name, project)):
            raise NotInstalled(f"{self.title} is not on PATH; install it with `{self.how_to_install}`")
        self.model = model
        self.keys = keys
        self.program = program
        self.project = project
        self.name = "" if model.name == model.provider else model.name  # Empty if the CLI chooses.
        self.forwarded_variables: dict[str, str] = {}  # Settings of the operator's that the CLI gets.
        # The address in a CLI's own settings belongs with their credential, not with one that is chosen here.
        self.follows_cli_settings = not (model.url or model.env or billing == "login")
        try:
            self._load_settings()
            self._use_credential(self._select_credential(billing))
        except (AttributeError, TypeError):
            raise BadLogin(
                f"{self.title}'s stored login or settings have an unknown form; {self.how_to_log_in}"
            ) from None
        self.price = model.cost_per_call_usd
        self.account = self._hash_account()
        self.reply = Reply(cost=self.price)
        self._running_tool_ids: set[str] = set()
        self._ignores_exit_code = False

    @property
    def has_other_endpoint(self) -> bool:
        """Whether the model has its own key, or an address that is not the vendor's. Then a login is not for it."""
        if self.model.env or not self.url:
            return bool(self.model.env)
        parts = urlsplit(self.url)
        return parts.scheme != "https" or parts.netloc not in self.vendor_hosts

    def prepare_call(self, call_seconds: float) -> None:
        if self.credential.is_command:
            try:
                key = credentials.run_key_command(self.credential.value, self.keys)
            except BadLogin as error:
                self.record_failure(str(error), Trouble.LOGIN)
                return
            self._use_credential(structs.replace(self.credential, value=key, is_command=False))
            self.expires = time.time() + MIN_TOKEN_LIFETIME_SECONDS  # After that, a refused key is fetched again.
        elif self.expires < time.time() + MIN_TOKEN_LIFETIME_SECONDS:
            self.record_failure("its login has expired, and it could not renew it", Trouble.LOGIN)

    def read_line(self, line: str, is_error: bool) -> bool:
        if is_error:
            self._read_stderr_line(line)
        elif event := json_object(line):
            # An event of an unknown shape is skipped, so that a newer CLI still works.
            with suppress(AttributeError, LookupError, TypeError, ValueError, OverflowError):
                return self._read_event(event.get("type", ""), event)
        return True

    def finish_reply(self, exit_code: int) -> None:
        reply = self.reply
        if not reply.failure and not reply.finished:
            reply.died = True
            self.record_failure(f"it exited with {exit_code} and gave no result")
        elif not reply.failure and exit_code and not self._ignores_exit_code:
            reply.died = True
            self.record_failure(f"it exited with {exit_code}")
        objects, final_object = _find_json_objects(reply.text)
        reply.asides += objects
        if final_object:
            reply.answers.append(final_object)

    def describe_login_fix(self) -> str:
        variable = self.credential.variable
        if not variable and self.billing == "key":
            variable = next(iter(self.key_names), "")
        if variable and not variable.isupper():  # The name of a setting that holds a key command.
            return f"correct {variable}"
        return f"put a valid {variable} in the environment or $AUTOMATON_HOME/env" if variable else self.how_to_log_in

    def record_failure(self, message: object, kind: Trouble = Trouble.CRASH) -> None:
        """Record that the call failed. If an API error was the cause, the gateway's record replaces this one."""
        self.reply.trouble = kind
        self.reply.failure = f"failed: {message}"

    def record_tool_start(self, tool_call_id: str, tool_name: str, arguments: Json) -> None:
        self._running_tool_ids.add(tool_call_id)
        self.reply.action = describe_tool_call(tool_name, arguments)
        self.reply.tools_running = len(self._running_tool_ids)

    def record_tool_end(self, tool_call_id: str) -> None:
        self._running_tool_ids.discard(tool_call_id)
        self.reply.tools_running = len(self._running_tool_ids)

    def get_versioned_url(self, default_url: str, version: str = "v1") -> str:
        """Return the API's base URL. Operators write one with and without its version."""
        url = (self.url or default_url).rstrip("/")
        return url if urlsplit(url).path or not self.url else f"{url}/{version}"

    def build_model_option(self) -> list[str]:
        return [f"--model={self.name}"] if self.name else []

    def build_default_route(self, base_url: str, *formats: FormatName) -> Route:
        return Route(
            base_url=base_url,
            formats=formats,
            credential=self.credential.value,
            model_name=self.name,
            ca_files=credentials.list_ca_files(self.keys),
        )

    # Each CLI overrides some of the following.

    def _load_settings(self) -> None:
        """Find the API address that the CLI would use by itself. Raise BadLogin for a provider that is unsupported."""
        self.url = self.model.url or self.keys.get(self.url_name)

    def _find_login(self) -> Credential | None:
        return None

    def _find_key(self) -> Credential | None:
        return credentials.find_in_variables(self.keys, "key", self.model.env or self.key_names)

    def _build_route(self) -> Route | None:
        raise NotImplementedError

    def _read_event(self, event_type: str, event: Json) -> bool:
        """Update the reply from one event on stdout, and return whether the event belongs in the transcript."""
        raise NotImplementedError

    def _read_stderr_line(self, line: str) -> None:
        """Update the reply from a line on stderr, where the CLI writes and its model does not."""

    def _select_credential(self, billing: str) -> Credential:
        """Return the call's one credential. In most CLIs a key would silently outrank a login."""
        credential = None
        if billing == "login" or (billing == "auto" and not self.has_other_endpoint):
            credential = self._find_login()
        if not credential and billing != "login":
            credential = self._find_key() or (NO_KEY if self.model.url else None)
        if not credential:
            raise Unusable(self._describe_missing_credential(billing))
        if not isinstance(credential.value, str):
            raise TypeError("the credential is not a string")
        return credential

    def _describe_missing_credential(self, billing: str) -> str:
        key_names = self.model.env or self.key_names
        key_fix = f"set {key_names[0]}" if key_names else self.how_to_log_in
        if billing != "auto":
            fix = key_fix if billing == "key" else self.how_to_log_in
            return f"{self.title} has no {billing}, and CHARTER.md says billing: {billing}; {fix}"
        if self.url and self.has_other_endpoint:
            fix = f"{key_fix}, or set billing: login in CHARTER.md to send your login there"
            return f"{self.title} has no key for {secrets.without_login(self.url)}; {fix}"
        return f"{self.title} has no credentials; {', or '.join(dict.fromkeys([self.how_to_log_in, key_fix]))}"

    def _use_credential(self, credential: Credential) -> None:
        self.credential = credential
        self.billing = credential.billing
        self.expires = credential.expires
        self.route = self._build_route()
        if not credential.is_command:
            secrets.remember(credential.value)

    def _hash_account(self) -> str:
        """Return an id that changes with the credential and with each setting that selects where it is used."""
        identity: tuple[object, ...] = (self.model.provider, self.url, self.credential.value)
        if self.forwarded_variables:
            identity += (sorted(self.forwarded_variables.items()),)
        if self.route and self.route.headers and self.billing != "login":
            identity += (sorted(self.route.headers.items()),)
        return sha256(repr(identity).encode()).hexdigest()[:16]


def is_enabled(value: object) -> bool:
    """Return whether an environment variable's `value` switches a feature on."""
    return str(value).strip().lower() in ("1", "true", "yes", "on")


def describe_tool_call(tool_name: str, arguments: Json) -> str:
    subject = next(filter(None, map(arguments.get, ("command", "file_path", "filePath", "pattern", "path"))), "")
    return f"{tool_name} {subject}".strip()


def _find_json_objects(text: str) -> tuple[list[Json], Json | None]:
    """Return the JSON objects in a message, and the one that ends it, whether bare or in a code fence."""
    objects: list[Json] = []
    end = 0
    for start in [match.start() for match in re.finditer(r'\{\s*"', text)][-MAX_OBJECT_COUNT:]:
        if start >= end:
            with suppress(ValueError, RecursionError):
                value, end = DECODER.raw_decode(text, start)
                objects.append(value)
    ends_with_object = objects and not text[end:].strip("`~ \t\r\n")
    return objects, objects[-1] if ends_with_object else None
