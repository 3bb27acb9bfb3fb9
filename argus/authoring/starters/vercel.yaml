# A route on the Vercel AI SDK that useChat calls. It may answer with a UI message stream
# (version 5 and later: "data:" lines), or with a data stream (version 4: numbered lines).
# For toTextStreamResponse, use `init vercel-text`. Chats that the route saves are not deleted.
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
  delivery:
    kind: lines
    text:
      - {when: {path: $.type, equals: text-delta}, path: $.delta}
      - {event: "0"}
    new_message: [{when: {path: $.type, equals: start-step}}, {event: f}]
    error:
      - {when: {path: $.type, one_of: [error, abort]}}
      - {when: {path: $.finishReason, equals: error}}
      - {event: "3"}
    blocked: {when: {path: $.finishReason, equals: content-filter}}
    cut_off: {when: {path: $.finishReason, equals: length}}
    # Not the part "finish", since a route may merge several answers into one stream.
    done: [{data: "[DONE]"}, {event: d}]
  response:
    tool_calls:
      - each: $
        where: {path: $.type, equals: tool-input-available}
        name: $.toolName
        arguments: $.input
      # A call that waits for the user's approval.
      - each: $
        before_event: {path: $.type, equals: tool-approval-request}
        name: $.toolName
        arguments: $.input
        status: pending
      - {each: $, where: {path: $.args, exists: true}, name: $.toolName, arguments: $.args}
