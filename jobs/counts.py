"""`bnspark counts` for spark-submit. It takes the same arguments."""

from bnspark.cli.main import submit

submit("counts")
