"""What is taken for a secret. Each is made up."""

import pytest

from automaton import secrets

BODY = "x1Y2z" * 7
OPENAI, GOOGLE = f"sk-proj-{BODY}", f"AIza{BODY}"


@pytest.mark.parametrize("key", [OPENAI, GOOGLE])
@pytest.mark.parametrize("text", ["KEY={}", r'"first\n{}\nlast"', "\x1b[32m{}\x1b[0m", "/v1/keys/{}/usage?a=1"])
def test_a_key_is_found_and_masked_wherever_it_stands(key, text):
    assert list(secrets.find(text.format(key))) == [key]
    assert secrets.mask(text.format(key)) == text.format(secrets.MASK)


@pytest.mark.parametrize(
    "text",
    [
        f"task-{BODY}",
        f"data:image/png;base64,{BODY}{GOOGLE}{BODY}",
        "export KEY=sk-ant-api03-" + "x" * 30,
        "token: ghp_" + "X" * 36,
        "AKIA" + "A1B2C3D4E" + "EXAMPLE",
    ],
)
def test_honest_text_is_no_secret(text):
    assert secrets.uncover(text) == {}


def test_a_key_that_ends_like_a_placeholder_is_still_one():
    assert list(secrets.find(f"ghp_{BODY}" + "x" * 20).values()) == ["a GitHub token"]
