# pip builds the Python library, offline, with the build backend fetched here. It builds a copy, since it leaves files
# beside the source. The tests install the wheel, and the benchmark imports from build/python/site.

PYTHON_SOURCES := $(wildcard $(addprefix client/python/,pyproject.toml setup.py native/*.[ch] stackwell/*.py* stackwell/py.typed))
PIP := /usr/bin/python3 -m pip --quiet --disable-pip-version-check

build/python/wheels/fetched: client/python/build.mk
	@$(PIP) download --dest $(@D) setuptools==80.9.0
	@touch $@

build/python/built: build/python/wheels/fetched $(PYTHON_SOURCES)
	@echo "  PIP  client/python"
	@rm -rf $(@D)/source $(@D)/dist $(@D)/site
	@mkdir -p $(@D)/source
	@cp --parents $(PYTHON_SOURCES) $(@D)/source
	@$(PIP) wheel --no-index --find-links $(@D)/wheels --wheel-dir $(@D)/dist $(@D)/source/client/python
	@$(PIP) install --no-index --root-user-action=ignore --target $(@D)/site $(@D)/dist/*.whl
	@touch $@

TEST_NEEDS += build/python/built
INTEROP_NEEDS += build/python/built
PYTHON_BENCH_NEEDS := build/python/built build/interop/python-web/python.installed
LINT_TARGETS += lint-client-python

PYTHON_FLAGS = -std=c11 $(addprefix -isystem ,$(shell /usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_path("include"))'))
build/lint/client/python/%.tidy: TIDY_FLAGS = $(PYTHON_FLAGS)

# lint-python's flake8 covers this folder too.
.PHONY: lint-client-python
lint-client-python:
	@/usr/bin/python3 -m mypy --strict --no-error-summary --cache-dir build/lint/mypy-client client/python/stackwell
	@$(CC) $(PYTHON_FLAGS) $(WARNINGS) -fsyntax-only client/python/native/*.c
