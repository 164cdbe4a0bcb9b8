# yaml-language-server: $schema=../schemas/config.schema.json
# Two local servers on http://127.0.0.1:8088/mcp. Every call is recorded, and changes to files wait for approval.
mcpServers:
  files:
    command: npx
    args: [-y, "@modelcontextprotocol/server-filesystem@2026.8.31", .]
  memory:
    command: npx
    args: [-y, "@modelcontextprotocol/server-memory@2026.8.31"]

policy:
  rules:
    - tool: [files__write_file, files__edit_file, files__move_file]
      action: review
      reason: Changes to files need approval.
