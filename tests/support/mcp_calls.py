"""Calls a running gateway's MCP tools over HTTP."""

import httpx


def call_tool(gateway, name, **arguments):
    headers = {"Authorization": f"Bearer {gateway.token()}", "Accept": "application/json, text/event-stream"}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    return httpx.post(f"{gateway.api_url}/mcp", json=message, headers=headers, timeout=30).json()["result"]
