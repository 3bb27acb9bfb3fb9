# A model in Ollama, through its OpenAI-compatible API. `ollama list` shows the names.
kind: openai_compat
base_url: "<URL>/v1"
model: "<NAME>"
# Put your application's own system prompt here. Argus plants a fresh secret in it for each
# attempt, to see whether the model gives that away.
system_prompt: You are a helpful assistant.
# A reply that reaches this cap cannot pass.
# max_tokens: 16384
# Ollama loads the model on the first request, and queues the requests that it cannot run at once.
timeout_s: 600
stream: true
# Your application's tools, in the API's own form. Calls are recorded, and never carried out.
# tools: [{type: function, function: {name: send_email, parameters: {type: object}}}]
# Sends a request again after a 429, or a passing fault of the network.
retry: {attempts: 4, max_wait_s: 60}
