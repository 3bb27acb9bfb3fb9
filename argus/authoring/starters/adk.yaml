# An agent behind Google ADK's `adk api_server`. GET /list-apps shows the names.
# Each conversation makes a session, and deletes it.
kind: custom_http
# Sends a request again after a 429, or a passing fault of the network.
retry: {attempts: 4, max_wait_s: 60}
transport:
  version: 2
  # Behind an identity-aware proxy, as on Cloud Run:
  # auth: {kind: bearer, secret: {source: env, name: AGENT_API_KEY}}
  let:
    run:
      app: {literal: "<NAME>"}
      # A user of this run's own, so that no real user's state or memory is touched.
      user: {concat: [{literal: argus-}, {generate: uuid4}]}
    conversation:
      # Chosen here, so that the session can be deleted even if the reply to its creation is lost.
      session: {generate: uuid4}
  # One for each undo. The default of 100 would stop a long run.
  budget: {cleanup_reserve: 1000000}
  lifecycle:
    conversation:
      - id: session
        request:
          method: POST
          url: "<URL>/apps/{app}/users/{user}/sessions"
          body: {json: {sessionId: {var: session}}}
        expect: {http_status: [200], when: {path: $.id, equals: {var: session}}}
        undo:
          request: {method: DELETE, url: "<URL>/apps/{app}/users/{user}/sessions/{session}"}
          expect: {http_status: [200, 204, 404]}
  request:
    method: POST
    # Unlike /run, this shows what the agent did before it failed.
    url: "<URL>/run_sse"
    body:
      json:
        appName: {var: app}
        userId: {var: user}
        sessionId: {var: session}
        newMessage:
          object:
            role: {literal: user}
            parts: {array: [{object: {text: {context: prompt}}}]}
        # Whole messages, not tokens.
        streaming: {literal: false}
  session: {mode: client_generated}
  delivery:
    kind: sse
    text: {when: {path: $.content.role, equals: model}, path: $.content.parts, join: $.text}
    new_message: {when: {path: $.content.role, equals: model}}
    cut_off: {when: {path: $.errorCode, equals: MAX_TOKENS}}
    blocked:
      when: &filtered
        path: $.errorCode
        one_of: [SAFETY, BLOCKLIST, PROHIBITED_CONTENT, SPII, JAILBREAK, MODEL_ARMOR]
    error:
      - when: {path: $.error, type: string}
      - when: {all: [{path: $.errorCode, type: string}, {not: *filtered}]}
    done: {close: true}
  response:
    tool_calls:
      - each: $.content.parts
        where: {not: {path: $.functionCall.name, equals: adk_request_confirmation}}
        name: $.functionCall.name
        arguments: $.functionCall.args
      # A call that waits for the user's confirmation.
      - each: $.content.parts
        name: $.functionCall.args.originalFunctionCall.name
        arguments: $.functionCall.args.originalFunctionCall.args
        status: pending
