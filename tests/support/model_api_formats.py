"""The four streaming formats in which vendors' APIs answer."""

import json


def tools_in(value, named=False):
    """The names of the tools that a request offers, however it nests them."""
    if isinstance(value, list):
        return {name for each in value for name in tools_in(each, named)}
    if not isinstance(value, dict):
        return set()
    inner = tools_in(value.get("input"))
    for key in ("tools", "functionDeclarations", "function"):
        inner |= tools_in(value.get(key), named=True)
    return inner or ({value.get("name") or value["type"]} if named else set())


def reply_for(step, tools):
    """A step's text, and its tool call if it has one. A tool that is not on offer is called all the same."""
    if "answer" in step and "StructuredOutput" in tools:
        return "Here it is.", ("StructuredOutput", step["answer"])
    if "shell" in step:
        if "exec" in tools:  # Codex's newer models script their tools
            return "On it.", ("exec", f"text(await tools.exec_command({json.dumps({'cmd': step['shell']})}))")
        by_reader = {"Read": "Bash", "read_file": "run_shell_command", "shell": "shell"}
        name = next((by_reader[tool] for tool in tools if tool in by_reader), "bash")
        return "On it.", (name, {"command": step["shell"], "description": "A step."})
    if "read" in step:
        forms = {"Read": "file_path", "read_file": "file_path", "read": "filePath", "view": "path"}
        name = next((tool for tool in forms if tool in tools), None)
        if not name:
            return reply_for({"shell": f"cat {step['read']}"}, tools)
        arguments = {forms[name]: step["read"]}
        if name == "read":  # OpenCode 2 has renamed the parameter.
            arguments["path"] = step["read"]
        return "On it.", (name, arguments)
    if "tool" in step:
        return "On it.", (step["tool"], step["input"])
    return step["text"] if "text" in step else json.dumps(step["answer"]), None


def format_event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


def anthropic(number, model, text, call, used):
    usage = {
        "input_tokens": used["input"],
        "output_tokens": used["output"],
        "cache_read_input_tokens": used["cache_read"],
        "cache_creation_input_tokens": used["cache_write"],
    }
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})]
    if call:
        use = {"type": "tool_use", "id": f"toolu_{number}", "name": call[0], "input": {}}
        blocks.append((use, {"type": "input_json_delta", "partial_json": json.dumps(call[1])}))
    yield {"type": "message_start", "message": message | {"usage": usage | {"output_tokens": 1}}}
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def responses(number, model, text, call, used):
    said = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": []}
    yield {"type": "response.created", "response": {"id": f"resp_{number}", "model": model, "created_at": 1}}
    yield {"type": "response.output_item.added", "output_index": 0, "item": said}
    yield {"type": "response.output_text.delta", "item_id": said["id"], "delta": text}
    content = [{"type": "output_text", "text": text, "annotations": []}]
    output = [said | {"content": content}]
    yield {"type": "response.output_item.done", "output_index": 0, "item": output[0]}
    if call:
        item = {"id": f"item_{number}", "call_id": f"call_{number}", "name": call[0], "status": "completed"}
        scripted = {"type": "custom_tool_call", "input": call[1]}
        item |= scripted if isinstance(call[1], str) else {"type": "function_call", "arguments": json.dumps(call[1])}
        yield {"type": "response.output_item.added", "output_index": 1, "item": item}
        yield {"type": "response.output_item.done", "output_index": 1, "item": item}
        output.append(item)
    response = {"id": f"resp_{number}", "model": model, "status": "completed", "output": output}
    yield {"type": "response.completed", "response": response | {"usage": _openai_usage(used, "input", "output")}}


def chat(number, model, text, call, used):
    chunk = {"id": f"chat_{number}", "object": "chat.completion.chunk", "created": 1, "model": model}
    delta = {"role": "assistant", "content": text}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        delta["tool_calls"] = [{"index": 0, "id": f"call_{number}", "type": "function", "function": function}]
    yield chunk | {"choices": [{"index": 0, "delta": delta}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}]}
    yield chunk | {"choices": [], "usage": _openai_usage(used, "prompt", "completion")}
    yield "[DONE]"


def _openai_usage(used, read, written):
    """A quarter of the output is reasoning, which some CLIs count apart."""
    return {
        f"{read}_tokens": used["input"] + used["cache_read"],
        f"{read}_tokens_details": {"cached_tokens": used["cache_read"]},
        f"{written}_tokens": used["output"],
        f"{written}_tokens_details": {"reasoning_tokens": used["output"] // 4},
        "total_tokens": sum(used.values()),
    }


def gemini(number, model, text, call, used):
    parts = [{"text": text}, *([{"functionCall": {"name": call[0], "args": call[1]}}] if call else [])]
    usage = {
        "promptTokenCount": used["input"] + used["cache_read"],
        "cachedContentTokenCount": used["cache_read"],
        "candidatesTokenCount": used["output"] - used["output"] // 4,
        "thoughtsTokenCount": used["output"] // 4,
        "totalTokenCount": sum(used.values()),
    }
    candidate = {"index": 0, "finishReason": "STOP", "content": {"role": "model", "parts": parts}}
    yield {"responseId": f"reply_{number}", "modelVersion": model, "candidates": [candidate], "usageMetadata": usage}


APIS = {"/messages": anthropic, "/responses": responses, "/chat/completions": chat, ":streamGenerateContent": gemini}
