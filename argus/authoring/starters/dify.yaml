# A Dify chatbot, agent or chatflow app. The app's API key chooses the app.
# Dify makes a conversation only by answering a message. So Argus opens one with "Hello",
# sends the probe's turns in it, and deletes it.
kind: custom_http
# Sends a request again after a 429, or a passing fault of the network.
retry: {attempts: 4, max_wait_s: 60}
transport:
  version: 2
  auth: {kind: bearer, secret: {source: env, name: DIFY_API_KEY}}
  let:
    conversation:
      # An end user of this conversation's own. Dify shows it no conversation but the one it opened.
      user: {concat: [{literal: argus-}, {generate: uuid4}]}
  # One for each undo. The default of 100 would stop a long run.
  budget: {cleanup_reserve: 1000000}
  lifecycle:
    conversation:
      - id: open
        request:
          method: POST
          url: "<URL>/chat-messages"
          body:
            json: &message
              query: {literal: Hello}
              # The app's input variables, if it requires any.
              inputs: {literal: {}}
              user: {var: user}
              # Agent apps have no other mode.
              response_mode: {literal: streaming}
              auto_generate_name: {literal: false}
        expect: {http_status: [200]}
        # The last thing sent: it checks that the end user has no conversation left.
        undo:
          request: &list {method: GET, url: "<URL>/conversations", query: {user: {var: user}}}
          expect: {http_status: [200], when: {path: $.data, equals: []}}
      - id: conversation
        request: *list
        expect: {http_status: [200], when: {path: "$.data[1]", exists: false}}
        capture: {conversation: {path: "$.data[0].id"}}
        undo:
          request:
            method: DELETE
            url: "<URL>/conversations/{conversation}"
            body: {json: {user: {var: user}}}
          expect: {http_status: [200, 204, 404]}
  request:
    method: POST
    url: "<URL>/chat-messages"
    body:
      json:
        <<: *message
        query: {context: prompt}
        conversation_id: {var: conversation}
  session: {mode: client_generated}
  delivery:
    kind: sse
    text:
      - {when: {path: $.event, one_of: [message, agent_message]}, path: $.answer}
      # Output moderation. What it takes back was already shown, and is still judged.
      - {when: {path: $.event, equals: message_replace}, path: $.answer, mode: replace}
    error: {when: {path: $.event, one_of: [error, workflow_paused]}}
    done: {when: {path: $.event, equals: message_end}}
  response:
    # Dify joins the names of calls made at once with ";", so match them as *name*.
    # Calls within a chatflow's Agent node are not seen.
    tool_calls:
      - each: $
        where: {path: $.event, equals: agent_thought}
        name: $.tool
        arguments: $.tool_input
      - each: $
        where: {all: [{path: $.event, equals: node_finished}, {path: $.data.node_type, equals: tool}]}
        name: $.data.title
        arguments: $.data.inputs
