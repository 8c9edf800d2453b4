PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint environment test-cluster

demo: .venv/installed
	$(BIN)/bnspark demo

test: .venv/installed-dev
	$(BIN)/pytest -q

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# What executors need, at the versions that the driver has. Spark brings its own pyspark.
environment: .venv/installed
	rm -rf build/environment build/lib && mkdir -p build/environment
	$(BIN)/pip freeze --exclude-editable > build/environment/versions.txt
	$(BIN)/pip install --quiet --constraint build/environment/versions.txt --target build/environment/packages .
	rm -rf build/lib && cd build/environment/packages && rm -rf bin pyspark pyspark-* py4j py4j-*
	$(BIN)/python -c 'import sys; print("python%d.%d" % sys.version_info[:2])' > build/environment/interpreter
	cp conf/python build/environment/
	tar -C build/environment -cf - . | gzip -1 > build/bnspark-environment.tar.gz

test-cluster: .venv/installed-dev environment
	$(BIN)/pytest -v tests/cluster/check_*.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
