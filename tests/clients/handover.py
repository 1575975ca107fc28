"""python handover.py BINARY legacy|auto: a hand-over through the official Python client.

Prints the protocol revision that was spoken.
"""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

BINARY, MODE = sys.argv[1:]


def connect(agent):
    # The client does not give out the server's process id, so a shell notes it.
    script = 'echo $$ > server.pid; exec "$0" mcp --agent "$1" --lease 30'
    server = StdioServerParameters(command="sh", args=["-c", script, BINARY, agent])
    return Client(server, mode=MODE)


def kill_server():
    os.kill(int(Path("server.pid").read_text()), signal.SIGKILL)


async def call(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    reply = json.loads(result.content[0].text)
    assert result.is_error == ("error" in reply)
    return reply


async def main():
    async with connect("first") as first:
        assert len((await first.list_tools()).tools) == 14
        tasks = [
            {"id": "api", "subject": "Build the API", "blockedBy": ["schema"]},
            {"id": "schema", "subject": "Design the schema"},
        ]
        assert (await call(first, "task_plan", tasks=tasks))["total"] == 2
        assert (await call(first, "task_claim"))["task"]["id"] == "schema"
        done = await call(first, "task_complete", id="schema", result="Two tables")
        assert done["unblocked"] == ["api"]
        await call(first, "task_claim")
        await call(first, "task_checkpoint", id="api", summary="GET works; POST next")
        kill_server()

    async with connect("second") as second:
        claimed = await call(second, "task_claim", id="api")
        assert claimed["error"]["code"] == "already_claimed"
        async with asyncio.timeout(120):
            while "error" in claimed:
                await asyncio.sleep(1)
                claimed = await call(second, "task_claim")
        assert claimed["task"]["checkpoint"] == "GET works; POST next"
        assert claimed["blockers"][0]["result"] == "Two tables"
        await call(second, "task_complete", id="api")
        print(second.protocol_version)


asyncio.run(main())
