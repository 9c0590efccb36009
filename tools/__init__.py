"""What is done and shown: operations, and the MCP, command-line, hook and web faces over them."""

VERSION = "1.1.0"
