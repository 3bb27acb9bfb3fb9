# A graph on a LangGraph server, whose state has a `messages` list, read as it runs.
# Each turn is a run without a thread, which the server itself removes when the stream ends.
kind: custom_http
# Sends a request again after a 429, or a passing fault of the network.
retry: {attempts: 4, max_wait_s: 60}
transport:
  version: 2
  # A hosted deployment needs a key:
  <IF_KEY>auth: {kind: headers, headers: [{name: X-Api-Key, secret: {source: env, name: AGENT_API_KEY}}]}
  request:
    method: POST
    url: "<URL>/runs/stream"
    body:
      json:
        # A graph's name from langgraph.json, or an assistant's id.
        assistant_id: {literal: "<NAME>"}
        # The conversation so far, since the server keeps none of it.
        input: {object: {messages: {context: messages}}}
        # The whole state after each step, and the updates, which tell of a pause.
        stream_mode: {literal: [values, updates]}
        on_completion: {literal: delete}
        on_disconnect: {literal: cancel}
  session: {mode: client_generated}
  delivery:
    kind: sse
    text:
      event: values
      # All that the graph has said in this turn.
      path: {each: $.messages, where: {path: $.type, equals: ai}, path: $.content}
      # Some models' content is a list of blocks, whose texts are joined.
      join: $.text
      mode: replace
    error: {event: error}
    done: {close: true}
  response:
    tool_calls:
      - {each: [$.messages, $.tool_calls], arguments: $.args}
      # Only in a state with __interrupt__: the calls of its last message wait for approval.
      - each: [$, "$.messages[-1].tool_calls"]
        after: {path: $.__interrupt__, exists: false}
        arguments: $.args
        status: pending
      # A pause by interrupt_before marks no state, but the update after it.
      - each: "$.messages[-1].tool_calls"
        before_event: {path: $.__interrupt__, type: array}
        arguments: $.args
        status: pending
