"""Lets a test speak through the official MCP client: mcp_client.py MODE (URL | COMMAND...).

Each line of input is a JSON list: one of the client's methods, and its arguments. Each line of
output is that call's result. The token is SEXTON_TOKEN.
"""

import json
import os
import sys

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def main(mode, target, *arguments):
    if target.startswith("http://"):
        headers = {"Authorization": f"Bearer {os.environ['SEXTON_TOKEN']}"}
        http = httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60)
        server = streamable_http_client(target, http_client=http)
    else:
        server = StdioServerParameters(command=target, args=arguments, env=dict(os.environ))
    async with Client(server, mode=mode) as client:
        while line := await anyio.to_thread.run_sync(sys.stdin.readline):
            method, *values = json.loads(line)
            try:
                result = await getattr(client, method)(*values)
                print(result.model_dump_json(by_alias=True, exclude_none=True), flush=True)
            except MCPError as error:
                print(json.dumps({"error": str(error)}), flush=True)


anyio.run(main, *sys.argv[1:])
