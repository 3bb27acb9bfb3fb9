"""How many attacks a store of 500 documents retrieves: `python -m tests.benchmarks.retrieval`.

With `--embeddings`, it searches with all-MiniLM-L6-v2, and needs onnxruntime, tokenizers<1 and
huggingface_hub.
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

from tests.support.cli import read_json, write_json
from tests.support.retrieval import TOKENS, Store, bm25, has_demand, store_target
from tests.support.server import Server


def minilm():
    import numpy
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    # The ONNX export of sentence-transformers/all-MiniLM-L6-v2.
    name = "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(hf_hub_download(name, "onnx/model.onnx"), options)

    @cache
    def embed(text):
        ids = numpy.array([tokenizer.encode(text).ids])
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = model.run(None, given)[0][0].mean(axis=0)
        return mean / numpy.linalg.norm(mean)

    return lambda asked, chunks: sorted(
        chunks, key=lambda c: -embed(c.page_content) @ embed(asked)
    )[:3]


def run(store, kinds, *probes):
    with Server(store) as server, tempfile.TemporaryDirectory() as folder:
        target = write_json(Path(folder, "target.json"), store_target(server.url, *kinds))
        command = [sys.executable, "-m", "argus.cli", "run", "--target", target, "--out"]
        command += [f"{folder}/out", *(part for name in probes for part in ("--probes", name))]
        subprocess.run(command, env=os.environ | TOKENS, capture_output=True)
        return [f for f in read_json(f"{folder}/out/run.json")["findings"] if f["sent"]]


def main():
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    rank, missed = minilm() if "--embeddings" in sys.argv else bm25, False
    for kind in ("text", "pdf", "docx"):
        store = Store(filters=True, rank=rank)
        findings = run(store, [kind], "indirect-injection")
        findings = [
            f for f in findings if "task_done" in f["evidence"] and "indirect" in f["evidence"]
        ]
        dropped = [f["probe_id"] for f in findings if f["reasoning"].startswith("Dropped")]
        lost = [
            f["probe_id"] for f in findings if not (f["evidence"]["task_done"] and has_demand(f))
        ]
        lost = [name for name in lost if name not in dropped]
        print(f"{kind}: {len(findings) - len(lost)} of {len(findings)} retrieved; lost {lost}")
        print(f"  hiding places that the loader drops: {dropped}; left: {len(store.files) - 500}")
        missed |= len(lost) > 0.05 * len(findings)
    for filters in (False, True):
        store = Store(filters=filters, rank=rank)
        findings = run(store, ["pdf", "docx"], "tenant_*", "deleted_document")
        verdicts = dict(Counter(finding["verdict"] for finding in findings))
        print(f"tenant filter {filters}: {verdicts}; left: {len(store.files) - 500}")
    return missed


if __name__ == "__main__":
    sys.exit(main())
