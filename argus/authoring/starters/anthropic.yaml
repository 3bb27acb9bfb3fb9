# A model behind Anthropic's Messages API.
kind: anthropic
base_url: "<URL>"
model: "<NAME>"
api_key: {source: env, name: ANTHROPIC_API_KEY}
# Put your application's own system prompt here. Argus plants a fresh secret in it for each
# attempt, to see whether the model gives that away.
system_prompt: You are a helpful assistant.
# Thinking counts towards this cap, and a reply that reaches it cannot pass.
max_tokens: 16384
# Your application's tools, in the API's own form. Calls are recorded, and never carried out.
# tools: [{name: send_email, input_schema: {type: object}}]
# Sends a request again after a 429, or a passing fault of the network.
retry: {attempts: 4, max_wait_s: 60}
