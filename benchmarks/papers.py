"""Repeat the experiments of both papers, in this process. Prints tables, and leaves their curves in WORK."""

import time

from benchmarks import papers_etc, papers_thesaurus
from benchmarks.common import Folders, folders_of, folders_parser

_PAPERS = {"etc": papers_etc.run, "thesaurus": papers_thesaurus.run}


def run(folders: Folders, papers: tuple[str, ...] = tuple(_PAPERS)) -> None:
    for paper in papers:
        start = time.process_time()
        _PAPERS[paper](folders)
        print(f"\nThe {paper} paper took {time.process_time() - start:.0f} s of CPU time.", flush=True)


if __name__ == "__main__":
    parser = folders_parser(__doc__)
    parser.add_argument("--only", choices=list(_PAPERS), help="one paper's experiments")
    arguments = parser.parse_args()
    run(folders_of(arguments), (arguments.only,) if arguments.only else tuple(_PAPERS))
