"""`bnspark tokenize` for spark-submit. It takes the same arguments.

Named tokenize.py, it would hide the standard library's module of that name from every script here.
"""

from bnspark.cli.main import submit

submit("tokenize")
