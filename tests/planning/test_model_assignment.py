"""The model core, against a plain search of every assignment."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from automaton import model_assignment
from automaton.config.models import CHECKER, MAKER, RULE_ROLES, TASK_ROLES, Model, Roster
from automaton.domain.run import Trouble
from automaton.domain.work_state import Outage
from automaton.model_assignment import Readiness, Wish

# Each name, with the model that it is. The matrix is written out again, so that the tests do not lean on the code's.
NAMES = {
    **dict.fromkeys(("claude-sonnet-4-5", "anthropic/claude-sonnet-4.5", "Claude 4.5 Sonnet"), "sonnet"),
    **dict.fromkeys(("gpt-4.1", "openai/gpt-4.1-2025-04-14"), "gpt"),
    **{name: name for name in ("opus", "house", "qwen3:8b", "qwen3:32b")},
}
PAIRS = [
    *(("implement", role) for role in ("code_review", "bug_find", "adversarial_bug_find", "referee", "rule-scan")),
    *(("bug_find", role) for role in ("adversarial_bug_find", "referee", "rule-scan")),
    *(("adversarial_bug_find", "referee"), ("adversarial_bug_find", "rule-scan")),
    *(("rule-scan", "rule-review"), (MAKER, CHECKER)),
]
ROLES = [*TASK_ROLES, "doc_review", *RULE_ROLES, MAKER, CHECKER]
rosters = st.lists(st.sampled_from(list(NAMES)), min_size=2, max_size=5, unique=True)
orders_of_roles = st.lists(st.sampled_from(ROLES), min_size=1, max_size=5, unique=True) | st.permutations(TASK_ROLES)


def roster(names, default=None, **roles):
    return Roster(default, models=[Model(name, "command") for name in names], roles=roles)


def keeps_the_matrix(new, filled):
    def having(role, *sources):
        return {NAMES[name] for source in sources for name in source.get(role, ())}

    chosen = {role: [name] for role, name in new.items()}
    return not any(having(a, chosen) & having(b, chosen, filled) for pair in PAIRS for a, b in (pair, pair[::-1]))


def pair(names, default=None, missing=(), **named):
    wish = Wish(
        roster(names, default), (MAKER, CHECKER), {{"maker": MAKER, "checker": CHECKER}[k]: v for k, v in named.items()}
    )
    found = model_assignment.assign(wish, {}, lambda _, model: "not installed" * (model.name in missing))
    return found[MAKER].name, found[CHECKER].name


@given(rosters, orders_of_roles, st.data())
def test_no_assignment_breaks_the_matrix_and_none_is_refused_while_a_valid_one_exists(names, roles, data):
    default, missing = (
        data.draw(st.sampled_from([None, *names])),
        data.draw(st.sets(st.sampled_from(names), max_size=2)),
    )
    earlier = st.lists(st.sampled_from(list(NAMES)), min_size=1, max_size=2)
    filled = data.draw(st.dictionaries(st.sampled_from(ROLES), earlier, max_size=2))
    options = product([name for name in names if name not in missing], repeat=len(roles))
    possible = any(keeps_the_matrix(dict(zip(roles, option, strict=True)), filled) for option in options)
    try:
        found = model_assignment.assign(
            Wish(roster(names, default), tuple(roles)), filled, lambda _, m: "gone" * (m.name in missing)
        )
    except model_assignment.NoneUsable:
        assert not possible
    else:
        chosen = {role: model.name for role, model in found.items()}
        assert (list(chosen), keeps_the_matrix(chosen, filled), missing & set(chosen.values())) == (roles, True, set())


@given(rosters, orders_of_roles, st.data())
def test_a_named_model_has_its_role_or_nothing_is_assigned(names, roles, data):
    named = data.draw(st.dictionaries(st.sampled_from(roles), st.sampled_from(names), max_size=2))
    options = product(*([named[role]] if role in named else names for role in roles))
    possible = any(keeps_the_matrix(dict(zip(roles, option, strict=True)), {}) for option in options)
    try:
        chosen = {
            role: m.name
            for role, m in model_assignment.assign(Wish(roster(names), tuple(roles), named), {}, lambda *_: "").items()
        }
    except (model_assignment.Conflict, model_assignment.NoneUsable) as error:
        assert (possible, isinstance(error, model_assignment.Conflict)) == (False, not keeps_the_matrix(named, {}))
    else:
        assert (chosen | named, keeps_the_matrix(chosen, {})) == (chosen, True)


@given(st.dictionaries(st.sampled_from(ROLES), st.sampled_from(list(NAMES))))
def test_clashes_are_exactly_the_breaches_of_the_matrix(chosen):
    assert (not model_assignment.clashes({role: [name] for role, name in chosen.items()})) == keeps_the_matrix(
        chosen, {}
    )


def test_the_default_makes_and_the_next_usable_model_checks():
    assert pair("abc", default="b") == ("b", "a")
    assert pair("abc", default="a", missing="b") == ("a", "c")
    assert pair("abc", default="a", missing="a") == ("b", "c")
    assert pair("abc", default="c", maker="B") == ("b", "c")
    assert pair("abc", checker="a") == ("b", "a")


def test_one_model_or_none_is_single_mode():
    assert (pair("a"), pair(""), pair("", missing=["claude"])) == (("a", "a"), ("claude", "claude"), ("codex", "codex"))


@pytest.mark.parametrize("terms", [{"maker": "a"}, {"default": "a"}])
def test_a_conflict_that_was_named_is_refused_with_the_free_models(terms):
    with pytest.raises(model_assignment.Conflict, match="free models: b, c"):
        pair("abc", checker="a", **terms)


def test_the_maker_never_stands_in_for_a_missing_checker():
    with pytest.raises(model_assignment.NoneUsable, match=r"checker\. b: not installed"):
        pair("ab", missing="b")


@pytest.mark.parametrize(("other", "maker"), [("login", "c"), ("local", "c"), ("key", "a")])
def test_a_model_at_its_plans_limit_is_relieved_but_never_by_a_key(other, maker):
    known = {
        "a": Readiness("", "login", Outage(Trouble.LIMIT, "", 1)),
        "b": Readiness("", "key"),
        "c": Readiness("", other),
    }
    cast = model_assignment.cast(Wish(roster("abc", "a"), (MAKER, CHECKER)), {}, lambda model: known[model.name])
    assert (cast.maker.name, cast.checker.name, cast.stand_in) == (maker, "b", maker != "a")


@pytest.mark.parametrize(
    "names",
    [
        ("sonnet", "claude-3-7-sonnet-latest"),
        ("opus[1m]", "us.anthropic.claude-opus-4-5-20251101-v1:0"),
        ("claude-opus-4-5@20251101", "opus-4.5-thinking"),
        ("claude-sonnet-4-0", "claude-sonnet-4-20250514"),
        ("GPT-5.2 High", "openrouter/openai/gpt-5.2"),
        ("gemini-3.1-pro-preview", "google/gemini-3.1-pro"),
        ("opus", "claude-opus-4.6-1m"),
        ("glm-4.6:cloud", "z-ai/glm-4.6:free"),
        ("composer-2.5", "composer-2.5-fast"),
        ("o3", "o3-high"),
        ("llama3.3:70b", "llama-3.3-70b"),
    ],
)
def test_two_spellings_of_one_model(names):
    assert (model_assignment.same(*names), model_assignment.same(*reversed(names))) == (True, True)


def test_neighbours_are_different_models():
    names = [
        "claude-opus-4-5",
        "claude-opus-5-4",
        "claude-sonnet-4-5",
        "gpt-5",
        "gpt-5-mini",
        "gpt-5.1",
        "o3",
        "a-b",
        "b-a",
    ]
    names += ["mistral-medium", "mistral", "gemini-2.5-flash", "gemini-2.5-flash-lite", "+", "++"]
    assert [(a, b) for a, b in product(names, names) if a != b and model_assignment.same(a, b)] == []
