# yaml-language-server: $schema=../schemas/config.schema.json
# Any number of replicas behind a balancer. Agents and operators sign in through OAuth.
host: 0.0.0.0
publicUrl: https://mcp.example.com
database: ${DATABASE_URL}
secret: ${GATEWAY_SECRET}

oauth:
  issuer: https://login.example.com
  scopes: [mcp]
  operatorRole: mcp-operator
  console: { clientId: isthmus-console }

mcpServers:
  docs:
    url: https://docs.example.com/mcp
    pinning: { tls: observe }

minRevision: 2025-06-18
