"""A stdio MCP server that passes each message to a team server over HTTP."""
