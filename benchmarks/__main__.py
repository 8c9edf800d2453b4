"""Print bnspark's accuracy and speed beside its peers'. Run nothing else meanwhile."""

from importlib import import_module

from benchmarks.common import folders_of, folders_parser

PARTS = {
    "accuracy": ("accuracy", "run"),
    "peers": ("accuracy", "run_peers"),
    "speed": ("speed", "run"),
    "multinet": ("multinet", "run"),
    "nightly": ("nightly", "run"),
    "commands": ("commands", "run"),
    "scale": ("speed", "run_scale"),
    "ablation": ("ablation", "run"),
    "papers": ("papers", "run"),
}

parser = folders_parser(__doc__)
parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run (default: all)")
arguments = parser.parse_args()
for part in arguments.only:
    module, function = PARTS[part]
    getattr(import_module(f"benchmarks.{module}"), function)(folders_of(arguments))
