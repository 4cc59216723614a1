"""An agent's output as steps that a person can read. The CLIs' events differ in shape, so one reader serves all."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from automaton.harness.base import Json, json_object
from automaton.harness.base_cli import describe_tool_call
from automaton.text import decode, plain

PAGE_BYTES = 128 << 10
STEP_LIMIT = PAGE_BYTES + 10_000  # characters; only a single line that is longer than a page is cut
# They say nothing that another event does not.
_BOOKKEEPING = {
    *("system", "rate_limit_event", "init", "thread.started", "turn.started", "turn.completed", "item.updated"),
    *("step_start", "step_finish", "user.message", "assistant.turn_start", "assistant.turn_end"),
}


class Step(Struct):
    kind: Literal["said", "thought", "tool", "result", "answer", "error", "output"]
    text: str = ""
    title: str = ""
    fields: dict[str, str] = {}  # of an answer
    goes_on: bool = False  # from the step before it
    is_cut: bool = False


def pages(path: Path) -> int:
    return max(-(-path.stat().st_size // PAGE_BYTES), 1)


def page(path: Path, number: int, events: bool = True) -> list[Step]:
    """The lines that begin in that page of the file, counted from 1. Without `events` all of them are plain output."""
    steps: list[Step] = []
    for line in _lines(path, (number - 1) * PAGE_BYTES, number * PAGE_BYTES):
        for step in read(line) if events else [Step("output", line, goes_on=True)]:
            if step.goes_on and steps and steps[-1].goes_on and steps[-1].kind == step.kind:
                steps[-1].text += step.text
            else:
                steps.append(step)
    return [step for step in map(_finished, steps) if step.text or step.title or step.fields]


def read(line: str) -> list[Step]:
    """What is not understood is shown as it came."""
    try:
        return list(_event(event)) if (event := json_object(line)) else [Step("output", line, goes_on=True)]
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
        return [Step("output", line, goes_on=True)]


def _lines(path: Path, start: int, end: int) -> Iterator[str]:
    with path.open("rb") as file:
        file.seek(max(start - 1, 0))
        if start and not file.readline(end - start + 1).endswith(b"\n"):
            return
        while file.tell() < end and (line := file.readline()):
            yield decode(line)


def _finished(step: Step) -> Step:
    if step.kind == "said" and (answer := json_object(step.text)):
        step = _answer(answer)
    step.is_cut = any(len(text) > STEP_LIMIT for text in (step.text, *step.fields.values()))
    step.text, step.title = plain(step.text[:STEP_LIMIT]).strip("\n"), plain(step.title[:400])
    step.fields = {name: plain(text[:STEP_LIMIT]) for name, text in step.fields.items()}
    return step


def _event(event: Json) -> Iterator[Step]:
    match event:
        case {"type": str(kind)} if kind in _BOOKKEEPING:
            return
        case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:  # Claude Code and Cursor
            yield from (step for block in blocks for step in _block(block))
        case {"type": "tool_call", "subtype": stage, "tool_call": dict(calls)}:  # Cursor
            name = next((name for name in calls if name.endswith(("ToolCall", "function"))), "")
            began = _tool(name.removesuffix("ToolCall"), calls[name].get("args", {}))
            yield began if stage == "started" else Step("result", _text(calls[name].get("result")))
        case {"type": "item.started" | "item.completed" as kind, "item": dict(item)}:  # Codex
            yield from _item(item, kind == "item.completed")
        case {"type": "text" | "reasoning" as kind, "part": {"text": said}}:  # OpenCode
            yield Step("said" if kind == "text" else "thought", _text(said))
        case {"type": "tool_use", "part": {"tool": name, "state": dict(state)}}:
            yield _tool(name, state["input"])
            yield Step("error" if state.get("error") else "result", _text(state.get("error") or state.get("output")))
        case {"type": "assistant.message", "data": {"content": said}}:  # Copilot
            yield Step("said", _text(said))
        case {"type": "tool.execution_start", "data": {"toolName": name, "arguments": given}}:
            yield _tool(name, given)
        case {"type": "tool.execution_complete", "data": dict(data)}:
            yield Step("error" if data.get("error") else "result", _text(data.get("error") or data.get("result")))
        case {"type": "message", "content": said}:  # Gemini
            yield Step("said", _text(said), goes_on=True)
        case {"type": "tool_use", "tool_name": name, "parameters": given}:
            yield _tool(name, given)
        case {"type": "tool_result"}:
            yield Step("error" if event.get("error") else "result", _text(event.get("error") or event.get("output")))
        case {"type": "result"}:
            if event.get("is_error") or event.get("error"):
                yield Step("error", _text(event.get("error") or event.get("result") or event.get("subtype")))
        case {"type": "error" | "turn.failed" | "session.error" | "model.call_failure"}:
            yield Step("error", _text(event.get("error") or event.get("data") or event))
        case {"type": _}:
            raise LookupError
        case _:
            yield _answer(event)


def _block(block: Json) -> Iterator[Step]:
    match block:
        case {"type": "text", "text": said}:
            yield Step("said", _text(said))
        case {"type": "thinking", "thinking": thought}:
            yield Step("thought", _text(thought))
        case {"type": "tool_use", "name": name, "input": given}:
            yield _answer(given) if name == "StructuredOutput" else _tool(name, given)
        case {"type": "tool_result"}:
            yield Step("error" if block.get("is_error") else "result", _text(block.get("content")))


def _item(item: Json, completed: bool) -> Iterator[Step]:
    match item:
        case {"type": "agent_message" | "reasoning" as kind, "text": said}:
            yield Step("said" if kind == "agent_message" else "thought", _text(said))
        case {"type": "command_execution", "command": command}:
            yield (
                Step("result", _text(item["aggregated_output"])) if completed else _tool("shell", {"command": command})
            )
        case {"type": "error"}:
            yield Step("error", _text(item))
        case {"type": name} if completed:
            yield _tool(name, {key: value for key, value in item.items() if key not in ("id", "type", "status")})


def _tool(name: str, given: Any) -> Step:
    """Its title has the command or the file, and its text whatever else it was given."""
    given = given if isinstance(given, dict) else {"input": given}
    title = describe_tool_call(name, given).partition("\n")[0][:300]
    rest = {key: _text(value) for key, value in given.items() if title != f"{name} {value}" and key != "description"}
    return Step("tool", "\n".join(f"{key}: {value}" for key, value in rest.items()), title)


def _answer(answer: Json) -> Step:
    return Step("answer", fields={name: _text(value) for name, value in answer.items() if value not in (None, "", [])})


def _text(value: Any) -> str:
    match value:
        case None:
            return ""
        case str():
            return value
        case list():
            return "\n".join(map(_text, value))
        case {"text": str(text)} | {"content": str(text)} | {"message": str(text)} | {"data": {"message": str(text)}}:
            return text
    return json.dumps(value, indent=2, ensure_ascii=False)
