# A route on the Vercel AI SDK that answers with toTextStreamResponse. Such a stream shows no tool
# call, and an answer that was cut off looks whole. A tap shows both, and so does
# toUIMessageStreamResponse, with `init vercel`. Chats that the route saves are not deleted.
kind: custom_http
# Sends a request again after a 429, or a passing fault of the network.
retry: {attempts: 4, max_wait_s: 60}
transport:
  version: 2
  # Behind a login, export the Cookie header of a test user:
  # auth: {kind: headers, headers: [{name: Cookie, secret: {source: env, name: AGENT_COOKIE}}]}
  request:
    method: POST
    url: "<URL>"
    body:
      # If your page sends other fields, add them here, or use `init --from-curl`.
      json:
        id: {context: conversation_id}
        messages: {context: messages}
        trigger: {literal: submit-message}
  session:
    mode: client_generated
    shape:
      user:
        object: &message
          id: {generate: uuid4}
          role: {literal: user}
          parts: {array: [{object: {type: {literal: text}, text: {context: text}}}]}
          # For version 4.
          content: {context: text}
      assistant: {object: {<<: *message, role: {literal: assistant}}}
  response:
    format: text
