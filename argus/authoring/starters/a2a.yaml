# An agent that speaks the Agent2Agent protocol over JSON-RPC.
# A task that outlasts its deadline is cancelled. A2A can neither delete tasks nor show tool calls.
kind: a2a
# The endpoint that the agent's card names, at /.well-known/agent-card.json.
url: "<URL>"
# The card's protocolVersion: "1.0" or "0.3".
version: "<VERSION>"
# If the card lists a security scheme:
<IF_KEY>auth: {kind: bearer, secret: {source: env, name: AGENT_API_KEY}}
timeout_s: 300
# Sends a request again after a 429, or a passing fault of the network.
retry: {attempts: 4, max_wait_s: 60}
