"""The ways in: command line, MCP, web, hooks, bridge and demo. They translate, and decide nothing."""
