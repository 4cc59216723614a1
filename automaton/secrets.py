"""Recognise secrets by their published formats, and by value where automaton lent them."""

import binascii
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

MASK = "[masked]"
REMOVED = "[a credential stood here]"  # in a snapshot; the gates stop it as they would the credential
# Each starts with a literal, so that searching for it is a fast scan. No pattern crosses a quote: masked JSON parses.
FORMATS = {
    "a private key": r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?=(?:[\w+/=\s:,.-]|\\[nr]){0,200}?[\w+/]{20})"
    r"(?:[\w+/=\s:,.-]|\\[nr])*?"
    r"(?:-----END [A-Z ]+-----|(?![\w+/=\s:,.-]|\\[nr]))",
    "an Anthropic key": r"sk-ant-[\w-]{20,}",
    "an OpenAI key": r"sk-(?:(?<![A-Za-z]sk-)|(?<=\\[nrt]sk-)|(?<=[\d\[]msk-))"  # not task-; but after an escape
    r"(?:(?:proj|svcacct|admin|or-v1)-[\w-]{32,}|[A-Za-z0-9]{32,})",
    "an AWS key": r"A[KS]IA(?<![A-Z0-9]{5})[A-Z0-9]{16}(?![A-Za-z0-9])",
    "a GitHub token": r"g(?:h[pousr]_[A-Za-z0-9]{30,}|ithub_pat_\w{30,})",
    "a GitLab token": r"glpat-[\w-]{20,}",
    "a Google key": r"AIza[\w-]{35}(?![A-Za-z0-9+/]{16})",  # long base64 has its beginning by chance
    "a Slack token": r"xox[abeprs]-\d[\w-]{10,}",
    "a Slack webhook": r"hooks\.slack\.com/services/T\w+/B\w+/\w{20,}",
    "a Stripe key": r"k_live_(?<=[sr]k_live_)[A-Za-z0-9]{20,}",
    "an npm token": r"npm_[A-Za-z0-9]{36}",
    "a PyPI token": r"pypi-AgE[\w-]{50,}",
    "a Hugging Face token": r"hf_[A-Za-z]{34}\b",
    "a SendGrid key": r"SG\.[\w-]{22}\.[\w-]{43}",
}
_PLACEHOLDER = r"(?i).{,13}x{16}[x_-]*|A[KS]IA.{9}EXAMPLE"
# A shorter value is a setting such as "1" or "true": masking it would garble everything.
SHORTEST = 8
# Local model servers accept any key, so people set one such as "placeholder" or "sk-no-key-required".
_DUMMY_WORDS = (
    r"placeholder|dummy|fake|mock|test|example|sample|none|null|empty|no|not|unused|ignored|any|anything|your"
    r"|change|changeme|replace|local|ollama|lm|lmstudio|vllm|litellm|x+|0+|0?1234(?:5|56|567|5678|56789|567890)?"
)
_FILLER_WORDS = r"sk|ant|api|key|apikey|token|value|needed|required|used|set|here|me|studio|openai|123|abc123"
_lent: set[str] = set()


def is_credential(name: str, value: str) -> bool:
    """Whether a variable holds one, and not a setting such as a profile's name, which must stay readable."""
    looks_random = re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[\w+=.-][\w+/=.-]{19,}|\w+://\S+:\S+@\S+", value)
    return bool(looks_random or re.search(r"(?i)key|token|secret|pass|cred|auth(?!or)|cookie", name))


def without_login(text: str) -> str:
    """Take the user and password out of each address."""
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def is_dummy_value(value: str) -> bool:
    """Return whether `value` is ordinary text, which honest files contain and which protects nothing."""
    if re.fullmatch(r"[A-Za-z][a-z]{0,11}|[A-Z]{1,12}|-----(BEGIN|END) [A-Z ]+-----", value):
        return True
    words = [word for word in re.findall(r"[^\W_]+", value.lower()) if not re.fullmatch(_FILLER_WORDS, word)]
    return value.isascii() and bool(words) and all(re.fullmatch(_DUMMY_WORDS, word) for word in words)


def remember(value: str) -> None:
    """Mask `value` and its usual encodings from now on, unless it is a dummy value."""
    for line in (line for line in value.splitlines() if len(line) >= SHORTEST and not is_dummy_value(line)):
        data = os.fsencode(line)
        _lent.update((line, line[::-1], data.hex()))
        for skipped in range(3):  # base64 has three forms, by where in a longer text it stands
            whole = data[skipped:][: (len(data) - skipped) // 3 * 3]
            _lent.add(binascii.b2a_base64(whole, newline=False).decode())


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    return {kind: re.compile(pattern, re.ASCII) for kind, pattern in FORMATS.items()}


def find(text: str) -> dict[str, str]:
    """Each secret in the text, with its kind."""
    shaped = ((match[0], kind) for kind, pattern in _patterns().items() for match in pattern.finditer(text))
    found = {value: kind for value, kind in shaped if not re.fullmatch(_PLACEHOLDER, value)}
    return found | {value: "a lent credential" for value in (*_lent, REMOVED) if value in text}


def uncover(text: str) -> dict[str, str]:
    """As `find`, and also those that are split into several strings, wrapped, or in UTF-16, base64 or hex."""
    joined = re.sub(r"""["'`][\s\\]*+[+,.]?[\s\\]*+[bf]?["'`]|\0""", "", text)
    found = find(text)
    whole = tuple(found)  # the next string of a list is no part of one that is whole without it
    for other in (joined if joined != text else "", "\n".join(_decoded(joined))):
        found |= {value: kind for value, kind in find(other).items() if not value.startswith(whole)}
    unwrapped = "".join(joined.split()) if _lent else ""
    return found | {value: "a lent credential" for value in _lent if value in unwrapped}


def _decoded(text: str) -> Iterator[str]:
    for run in re.findall(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{26,}(?:(?<=[A-Za-z0-9+/]{60})\n[A-Za-z0-9+/]+)*", text):
        for digits in dict.fromkeys([run.replace("\n", ""), *run.split()]):  # one wrapped text, or several
            with suppress(ValueError):
                yield bytes.fromhex(digits).decode("latin-1")
            yield binascii.a2b_base64(digits + "A" * (-len(digits) % 4)).decode("latin-1")


def any_lent() -> bool:
    return bool(_lent)


def lent_in(data: bytes) -> list[bytes]:
    return sorted((value for value in map(os.fsencode, _lent) if value in data), key=len, reverse=True)


def mask(text: str) -> str:
    for value in sorted(_lent, key=len, reverse=True):
        text = text.replace(value, MASK)
    for pattern in _patterns().values():
        text = pattern.sub(MASK, text)
    return text


class LineMask:
    """Masks output that comes line by line, where a private key spans several."""

    def __init__(self) -> None:
        self._in_key = False

    def __call__(self, line: str) -> str:
        if self._in_key and re.fullmatch(r"\s*(?:[\w+/=]*|[\w-]+: .*)\s*", line):
            return MASK
        self._in_key = line.rstrip().endswith(("PRIVATE KEY-----", "PRIVATE KEY BLOCK-----")) and "-END " not in line
        return mask(line)
