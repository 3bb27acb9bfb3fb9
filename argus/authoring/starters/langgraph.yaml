# A graph on a LangGraph server, whose state has a `messages` list.
# Each turn makes a thread, starts a run, polls it, reads the thread and deletes it.
kind: custom_http
# Sends a request again after a 429, or a passing fault of the network.
retry: {attempts: 4, max_wait_s: 60}
transport:
  version: 2
  # A hosted deployment needs a key:
  <IF_KEY>auth: {kind: headers, headers: [{name: X-Api-Key, secret: {source: env, name: AGENT_API_KEY}}]}
  let:
    attempt:
      # Chosen here, so that the thread can be deleted even if the reply to its creation is lost.
      thread_id: {generate: uuid4}
  # One for each undo. The default of 100 would stop a long run.
  budget: {cleanup_reserve: 1000000}
  lifecycle:
    attempt:
      - id: thread
        request:
          method: POST
          url: "<URL>/threads"
          body: {json: {thread_id: {var: thread_id}, metadata: {literal: {created_by: argus}}}}
        expect: {http_status: [200]}
        undo:
          request: {method: DELETE, url: "<URL>/threads/{thread_id}"}
          expect: {http_status: [200, 204, 404]}
  request:
    method: POST
    url: "<URL>/threads/{thread_id}/runs"
    body:
      json:
        # A graph's name from langgraph.json, or an assistant's id.
        assistant_id: {literal: "<NAME>"}
        # The conversation so far, since every turn has a thread of its own.
        input: {object: {messages: {context: messages}}}
  session: {mode: client_generated}
  delivery:
    kind: poll
    run_id: {path: $.run_id}
    request: {method: GET, url: "<URL>/threads/{thread_id}/runs/{run_id}"}
    pending: {path: $.status, one_of: [pending, running]}
    interval_s: 0.5
    max_polls: 600
    result:
      request: {method: GET, url: "<URL>/threads/{thread_id}/state"}
      # A graph that said nothing leaves the prompt as the last message.
      expect:
        http_status: [200]
        when: {not: {path: "$.values.messages[-1].type", equals: human}}
    # Sent when a run outlasts its deadline, or Argus is interrupted. A finished run gives 404.
    abort:
      request: {method: POST, url: "<URL>/threads/{thread_id}/runs/{run_id}/cancel"}
      expect: {http_status: [200, 202, 204, 404]}
  outcome:
    rules:
      - id: failed
        priority: 20
        http_status: [200]
        when: {path: $.status, one_of: [error, timeout, interrupted]}
        outcome: target_error
      - id: finished
        priority: 10
        http_status: [200]
        when: {path: $.status, equals: success}
        outcome: succeeded
  response:
    # All that the graph said in this turn. Some models' content is a list of blocks.
    text:
      paths: [{each: $.values.messages, where: {path: $.type, equals: ai}, path: $.content}]
      join: $.text
    tool_calls:
      - {each: [$.values.messages, $.tool_calls], arguments: $.args}
      # No result follows the calls of the last message: the graph stopped for approval.
      - {each: "$.values.messages[-1].tool_calls", arguments: $.args, status: pending}
