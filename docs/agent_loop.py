"""A whole agent: python agent_loop.py "the goal", with ANTHROPIC_API_KEY and MODEL set."""

import json
import os
import sys
import urllib.request
from pathlib import Path
from typing import Any

import taskstore

API = os.environ.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com") + "/v1/messages"
SYSTEM = "Plan the goal as tasks, unless some exist. Claim each before you work on it, and complete it when it is done."
WRITE_FILE = {
    "name": "write_file",
    "description": "Write a text file in the project.",
    "input_schema": {
        "type": "object",
        "properties": {"path": {"type": "string"}, "text": {"type": "string"}},
        "required": ["path", "text"],
    },
}


def ask_model(messages: list[Any], tools: list[Any]) -> Any:
    body = {"model": os.environ["MODEL"], "max_tokens": 4096, "system": SYSTEM, "messages": messages, "tools": tools}
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01"}
    request = urllib.request.Request(API, json.dumps(body).encode(), headers | {"content-type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return json.load(response)["content"]


def write_file(arguments: dict[str, str]) -> taskstore.Answer:
    try:
        path = Path(arguments["path"]).resolve().relative_to(Path.cwd())
        if any(part.startswith(".") for part in path.parts):
            raise ValueError("hidden files, such as .tasks and .git, are not yours to write")
        path.write_text(arguments["text"])
    except (KeyError, OSError, ValueError) as error:
        return taskstore.Answer(f"Not written: {error!r}", "invalid_argument")
    return taskstore.Answer("Written.", None)


def main(goal: str) -> None:
    # The handle keeps the token and renews the leases. The model sees neither.
    with taskstore.Store(".tasks", agent="builder") as store:
        tools = [*store.tools("anthropic"), WRITE_FILE]
        messages: list[Any] = [{"role": "user", "content": goal}]
        while True:
            content = ask_model(messages, tools)
            results = []
            for block in content:
                if block["type"] == "text":
                    print(block["text"])
                elif block["type"] == "tool_use":
                    name, arguments = block["name"], block["input"]
                    answer = write_file(arguments) if name == "write_file" else store.call(name, arguments)
                    result = {"type": "tool_result", "tool_use_id": block["id"], "content": answer.text}
                    results.append(result | {"is_error": answer.error is not None})
            if not results:
                return
            messages += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]


main(sys.argv[1])
