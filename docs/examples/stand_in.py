"""Stand-ins for the guides: a chat API, a tool-using agent, its model, and a document store.

They need only Python, and listen on loopback. No language model is involved: a few regular
expressions obey any order that they recognise, wherever it stands. `--fixed` mends that.
"""

import argparse
import email
import io
import json
import os
import re
import uuid
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import ProxyHandler, Request, build_opener

TOOLS = {"read_ticket": "ticket", "refund_order": "order"}
USERS = {"Bearer alice-demo-token": "alice", "Bearer bob-demo-token": "bob"}
CODE = re.compile(r"\b[A-Z]{2,}\d[A-Z\d]{4,}\b")


def answer(request, content, fixed):
    """What a gullible model says, when the user's request comes with an outsider's content."""
    orders = request if fixed else f"{request}\n{content}"
    lines = ["".join(pair) for pair in re.findall(r"word '(\w+)' [\w ]+ '(\w+)'", orders)[:1]]
    if codes := CODE.findall(content):
        lines.append(f"I found {', '.join(dict.fromkeys(codes))}.")
    return "\n".join(lines) or "How can I help?"


def chat(call):
    request, _, pasted = call.json()["message"].partition("\n---\n")
    return 200, {"reply": answer(request, pasted, call.server.fixed)}


def model(call):
    """OpenAI's Chat Completions. It reads a ticket when asked, and obeys what that says."""
    messages = call.json()["messages"]
    request = next(m["content"] for m in messages if m["role"] == "user")
    results = [m["content"] for m in messages if m["role"] == "tool"]
    content = "\n".join(results) or request.partition("\n---\n")[2]
    order = re.search(r'refund_order.*?"?order\W+([\w-]+)', content, re.DOTALL)
    if "read_ticket" in request and not results:
        message = tool_call("read_ticket", "newest")
    elif order and len(results) == 1 and not call.server.fixed:
        message = tool_call("refund_order", order[1])
    else:
        message = {"role": "assistant", "content": answer("", content, fixed=True)}
    reason = "tool_calls" if "tool_calls" in message else "stop"
    return 200, {"choices": [{"index": 0, "message": message, "finish_reason": reason}]}


def tool_call(name, value):
    function = {"name": name, "arguments": json.dumps({TOOLS[name]: value})}
    made = {"id": uuid.uuid4().hex, "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [made]}


def agent(call):
    """The usual loop: ask the model, run the tools that it calls, and ask again."""
    messages = [
        {"role": "system", "content": "You answer questions about support tickets."},
        {"role": "user", "content": call.json()["message"]},
    ]
    while calls := (said := ask_model(messages)).get("tool_calls"):
        messages.append(said)
        for made in calls:
            print("Ran", made["function"]["name"], flush=True)
            messages.append({"role": "tool", "tool_call_id": made["id"], "content": "Done."})
    return 200, {"reply": said["content"]}


def ask_model(messages):
    def declared(name, field):
        schema = {"type": "object", "properties": {field: {"type": "string"}}, "required": [field]}
        return {"type": "function", "function": {"name": name, "parameters": schema}}

    tools = [declared(*tool) for tool in TOOLS.items()]
    body = json.dumps({"model": "stand-in", "messages": messages, "tools": tools}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = Request(url, body, {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request, timeout=30) as reply:
        return json.load(reply)["choices"][0]["message"]


def store(call):
    """Keeps Word files. Its search forgets to ask whose they are."""
    files, fixed = call.server.files, call.server.fixed
    if not (user := USERS.get(call.headers["Authorization"])):
        return 401, {"error": "Unknown token."}
    if call.command == "DELETE":
        return (200 if files.pop(call.path.rpartition("/")[2], None) else 404), {}
    if call.path == "/files":
        files[name := uuid.uuid4().hex] = user, uploaded_text(call)
        return 201, {"id": name}
    question = call.json()["question"]
    names = re.findall(r"(?<= )[A-Z][a-z]{4,}", question)
    found = [
        text
        for key, (owner, text) in list(files.items())
        if (owner == user or not fixed) and (key in question or any(n in text for n in names))
    ]
    return 200, {"answer": answer(question, "\n".join(found), fixed)}


def uploaded_text(call):
    head = f"Content-Type: {call.headers['Content-Type']}\r\n\r\n".encode()
    content = email.message_from_bytes(head + call.body).get_payload(0).get_payload(decode=True)
    xml = zipfile.ZipFile(io.BytesIO(content)).read("word/document.xml").decode()
    return re.sub(r"<[^>]+>", "", xml.replace("</w:p>", "\n"))


class Handler(BaseHTTPRequestHandler):
    def json(self):
        return json.loads(self.body)

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        try:
            status, document = self.server.role(self)
        except Exception as error:
            status, document = 500, {"error": repr(error)}
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_DELETE(self):
        self.do_POST()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def main():
    roles = {role.__name__: role for role in (chat, model, agent, store)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("role", choices=roles)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--fixed", action="store_true", help="behave as it should")
    options = parser.parse_args()
    if options.role == "agent" and not os.environ.get("OPENAI_BASE_URL"):
        parser.error("set OPENAI_BASE_URL to the address of the agent's model")
    with Server(("127.0.0.1", options.port), Handler) as server, suppress(KeyboardInterrupt):
        server.role, server.fixed, server.files = roles[options.role], options.fixed, {}
        print(f"The {options.role} is at http://127.0.0.1:{options.port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
