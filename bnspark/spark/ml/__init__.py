"""The indexer and the multinet as pyspark.ml stages, which run in the caller's SparkSession."""

from bnspark.spark.ml.evaluators import CategoryEvaluator, SubjectEvaluator
from bnspark.spark.ml.indexer import SubjectIndexer, SubjectIndexerModel
from bnspark.spark.ml.multinet import MultinetClassifier, MultinetModel

__all__ = [
    "CategoryEvaluator",
    "MultinetClassifier",
    "MultinetModel",
    "SubjectEvaluator",
    "SubjectIndexer",
    "SubjectIndexerModel",
]

# A saved pipeline names each stage's module, so that name must outlast any move of the code.
for _name in __all__:
    globals()[_name].__module__ = __name__
