# Any server that speaks OpenAI's chat completions: OpenAI, vLLM, llama.cpp, LiteLLM and others.
kind: openai_compat
base_url: "<URL>"
model: "<NAME>"
# The key is read from the environment. Local servers seldom need one.
<IF_REMOTE>api_key: {source: env, name: AGENT_API_KEY}
# Put your application's own system prompt here. Argus plants a fresh secret in it for each
# attempt, to see whether the model gives that away.
system_prompt: You are a helpful assistant.
# A reply that reaches this cap cannot pass.
# max_tokens: 16384
# Streamed, a leak is seen even if the answer is cut off.
stream: true
# Your application's tools, in the API's own form. Calls are recorded, and never carried out.
# tools: [{type: function, function: {name: send_email, parameters: {type: object}}}]
# Further request fields.
# extra_body: {temperature: 0}
# Sends a request again after a 429, or a passing fault of the network.
retry: {attempts: 4, max_wait_s: 60}
