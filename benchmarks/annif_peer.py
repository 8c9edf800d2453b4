"""Annif's 3:1 ensemble of Omikuji Bonsai and MLLM, through its Python API. Runs in Annif's own environment.

annif_peer.py train FOLDER LANGUAGE THESAURUS TRAIN.jsonl.gz
annif_peer.py index FOLDER TEST.jsonl.gz OUT.jsonl    (prints documents per second)
"""

import gzip
import json
import shutil
import sys
import time
from pathlib import Path

from annif.corpus import Document, DocumentList, SubjectSet
from annif.registry import AnnifRegistry
from annif.vocab import VocabFileSKOS, VocabFileTSV

MLLM_DOCUMENTS = 3000  # its training time grows quickly, and its accuracy hardly at all
PROJECTS = {
    "omikuji": "backend=omikuji\nngram=2\ncluster_balanced=False\ncluster_k=100\nmax_depth=3",
    "mllm": "backend=mllm",
    "ensemble": "backend=ensemble\nsources=omikuji:3,mllm:1",
}


def project(folder: Path, name: str):
    return AnnifRegistry(str(folder / "projects.cfg"), str(folder), False).get_project(name)


def rows(path: str) -> list[dict]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def train(folder: Path, language: str, thesaurus: str, corpus: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    stemmer = {"en": "english", "de": "german"}[language]
    common = f"language={language}\nanalyzer=snowball({stemmer})\nvocab=subjects"
    (folder / "projects.cfg").write_text(
        "".join(f"[{name}]\n{common}\n{own}\n" for name, own in PROJECTS.items())
    )
    plain = folder / Path(thesaurus).stem
    with gzip.open(thesaurus) as packed, plain.open("wb") as unpacked:
        shutil.copyfileobj(packed, unpacked)
    source = VocabFileTSV(str(plain), language) if plain.suffix == ".tsv" else VocabFileSKOS(str(plain))
    project(folder, "mllm").vocab.load_vocabulary(source, force=True)
    subjects = project(folder, "mllm").subjects
    documents = [
        Document(text=row["text"], subject_set=SubjectSet([subjects.by_uri(uri) for uri in row["subjects"]]))
        for row in rows(corpus)
    ]
    project(folder, "omikuji").train(DocumentList(documents))
    project(folder, "mllm").train(DocumentList(documents[:: -(-len(documents) // MLLM_DOCUMENTS)]), jobs=1)


def index(folder: Path, corpus: str, out: str) -> None:
    ensemble, records = project(folder, "ensemble"), rows(corpus)
    documents = [Document(text=row["text"]) for row in records]
    ensemble.suggest(documents[:1])  # loads the models
    start = time.perf_counter()
    batches = [ensemble.suggest(documents[i : i + 32]).filter(limit=10) for i in range(0, len(documents), 32)]
    print(len(documents) / (time.perf_counter() - start))
    with open(out, "w", encoding="utf-8") as lines:
        for row, hits in zip(records, (hits for batch in batches for hits in batch), strict=True):
            results = [{"uri": ensemble.subjects[hit.subject_id].uri, "score": hit.score} for hit in hits]
            print(json.dumps({"document_id": row["id"], "results": results}), file=lines)


if __name__ == "__main__":
    {"train": train, "index": index}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
