# yaml-language-server: $schema=../schemas/config.schema.json
# One gateway for a team: a key for each agent, two workspaces, and reviews announced in Slack.
host: 0.0.0.0
publicUrl: https://mcp.example.com

mcpServers:
  crm:
    url: https://crm.example.com/mcp
    headers: { Authorization: "Bearer ${CRM_TOKEN}" }
    tools: { exclude: ["delete_*"] }
  bank:
    url: https://bank.example.com/mcp
    oauth: { grant: client_credentials, clientId: isthmus, clientSecret: "${BANK_CLIENT_SECRET}" }
    timeout: 30s

agents:
  support-bot: { key: "${SUPPORT_KEY}" }
  payments-bot: { key: "${PAYMENTS_KEY}", workspace: finance, budget: { calls: 500, per: 1d } }
operators:
  security: { key: "${OPERATOR_KEY}" }

rateLimit: { calls: 100, per: 1s }
scans: { pii: redact }

workspaces:
  default: { servers: [crm] }
  finance:
    selection: required
    policy:
      rules:
        - { tool: "bank__wire_*", when: "args.amount > 1000", action: review, reason: Large transfers need approval. }

alerts:
  slackWebhookUrl: ${SLACK_WEBHOOK_URL}
