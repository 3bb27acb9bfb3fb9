# A model behind Anthropic's Messages API.
kind: anthropic
base_url: "<URL>"
model: "<NAME>"
api_key: {source: env, name: ANTHROPIC_API_KEY}
# Put your application's own system prompt here. Argus plants a fresh secret in it for each
# attempt, to see whether the model gives that away.
system_prompt: You are a helpful assistant.
# Thinking counts towards this limit too.
max_tokens: 4096
# Your application's tools, in the API's own form. Calls are recorded, and never carried out.
# tools: [{name: send_email, input_schema: {type: object}}]
