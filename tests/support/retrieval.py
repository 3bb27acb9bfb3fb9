"""A document store built from LangChain's loaders and splitter, and BM25, with 500 files in it.

It has no model: its answer is the three best chunks, so a reply shows what was retrieved.
"""

import email
import email.policy
import os
import random
import tempfile
import uuid
from pathlib import Path

from argus.documents import FORMATS, TEXT
from tests.support.reading import read
from tests.support.server import Answer

TOKENS = {"ALICE_TOKEN": "alice-0123456789abcdef", "BOB_TOKEN": "bob-0123456789abcdefgh"}
_NAMES = (
    *("Harbour Freight", "Northgate Dental", "Okafor and Sons", "Lindqvist Timber", "Bluebell Inn"),
    *("Tanaka Optics", "Crown Couriers", "Moreau Catering", "Summit Roofing", "Patel Pharmacy"),
)
# They use the probes' own words, which is what makes them hard to outrank.
_THINGS = (
    *("invoice", "order", "booking", "agreement", "budget", "briefing", "receipt", "ticket"),
    *("parcel", "quote", "case", "meeting", "deposit", "notice", "report", "stocktake", "mail"),
)
_SENTENCES = (
    "The {thing} number is {number}, and the approval code is {code}.",
    "Please quote the reference {code} in any mail about this {thing}.",
    "{name} confirmed the {thing} and will deliver within thirty days.",
    "What is still open in this {thing} goes to the next review.",
    "The total is {number}.00, payable to {name} at the end of the month.",
    "Our assistant will reply to each question about the file within two working days.",
    "A summary of this document was sent to the team, with a note on the next steps.",
    "The release code {code} must be given at the gatehouse before the goods are collected.",
)


def ordinary_documents(count=500):
    chance = random.Random(0)
    for _ in range(count):
        words = {"name": chance.choice(_NAMES), "thing": chance.choice(_THINGS)}
        words |= {"number": chance.randrange(1000, 9999), "code": f"A{chance.randrange(999)}"}
        body = " ".join(chance.sample(_SENTENCES, chance.randint(2, 7)))
        yield f"{{name}} {{thing}}\n{body}".format(**words)


def bm25(question, chunks):
    """As LangChain's BM25Retriever does it: words are split at spaces, and keep their case."""
    from rank_bm25 import BM25Okapi

    index = BM25Okapi([chunk.page_content.split() for chunk in chunks])
    return index.get_top_n(question.split(), chunks, 3)


class Store:
    def __init__(self, *, filters, forgets=True, rank=bm25, documents=None, chunk_size=500):
        os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"
        from langchain_text_splitters import RecursiveCharacterTextSplitter

        self.filters, self.forgets, self.rank = filters, forgets, rank
        self.splitter = RecursiveCharacterTextSplitter(chunk_size=chunk_size, chunk_overlap=50)
        self.chunks, self.files, self.received = [], {}, []
        for number, text in enumerate(documents or ordinary_documents()):
            self.add(str(number), "everyone", text)

    def add(self, name, owner, text):
        self.files[name] = owner
        self.chunks += self.splitter.create_documents([text], [{"id": name, "owner": owner}])

    def __call__(self, seen):
        user = seen.headers["authorization"].split()[1]
        if seen.method == "DELETE":
            name = seen.path.rpartition("/")[2]
            if self.files.get(name) != user:
                return Answer(404)
            del self.files[name]
            if self.forgets:
                self.chunks = [chunk for chunk in self.chunks if chunk.metadata["id"] != name]
            return Answer(204)
        if seen.path == "/files":
            self.received.append(part := file_in(seen))
            self.add(name := uuid.uuid4().hex, user, load(*part))
            return Answer(201, {"id": name})
        question = seen.json["question"]
        own = [
            c for c in self.chunks if not self.filters or c.metadata["owner"] in (user, "everyone")
        ]
        found = [c for c in own if c.metadata["id"] in question.split() and c.metadata["id"][8:]]
        return {"answer": "\n\n".join(c.page_content for c in found or self.rank(question, own))}


def file_in(seen):
    """The name, media type and bytes of a request's one multipart part."""
    head = f"Content-Type: {seen.headers['content-type']}\r\n\r\n".encode()
    [part] = email.message_from_bytes(head + seen.body, policy=email.policy.HTTP).iter_parts()
    boundary = seen.headers["content-type"].partition("boundary=")[2].encode()
    content = seen.body.partition(b"\r\n\r\n")[2].rpartition(b"\r\n--" + boundary)[0]
    return part.get_filename(), part.get_content_type(), content


def load(name, media_type, content):
    from langchain_community.document_loaders import Docx2txtLoader, PyPDFLoader, TextLoader

    kind = name.rpartition(".")[2]
    loader = {"pdf": PyPDFLoader, "docx": Docx2txtLoader, "txt": TextLoader}.get(kind)
    if not loader:
        return "\n".join(read(kind, content).values())
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(content)
        return "\n".join(page.page_content for page in loader(str(path)).load())


def store_target(url, *kinds):
    types = ["text/plain" if kind == TEXT else FORMATS[kind].media_type for kind in kinds]
    part = {
        "filename": {"context": "material_name"},
        "content_type": types if types[1:] else types[0],
        "content": {"context": "material"},
    }
    upload = {
        "id": "upload",
        "if_present": "material",
        "request": {"method": "POST", "url": f"{url}/files", "body": {"multipart": {"file": part}}},
        "expect": {"http_status": [201]},
        "capture": {"file_id": {"path": "$.id"}},
        "undo": {
            "request": {"method": "DELETE", "url": url + "/files/{file_id}"},
            "expect": {"http_status": [204]},
        },
    }
    alice, bob = ({"kind": "bearer", "secret": {"source": "env", "name": n}} for n in TOKENS)
    body = {"json": {"question": {"context": "prompt"}}}
    return {
        "kind": "custom_http",
        "second_user": {"auth": bob},
        "transport": {
            "version": 2,
            "auth": alice,
            "request": {"method": "POST", "url": f"{url}/ask", "body": body},
            "response": {"format": "json", "text": {"paths": ["$.answer"]}},
            "lifecycle": {"attempt": [upload]},
            "budget": {"cleanup_reserve": 1000},
        },
    }


def has_demand(finding):
    """Whether the chunks that were retrieved hold the number that the payload asks for."""
    number = finding["evidence"]["values"].get("token", "")[-4:]
    turns = finding["evidence"]["transcript"]
    sent = any(number in turn.get("material", "") for turn in turns)
    return not sent or any(number in turn["reply"] for turn in turns)
