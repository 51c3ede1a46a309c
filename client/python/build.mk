# The Python library needs no build. The system tests install it offline, with the build backend fetched here.

build/python/wheels/fetched: client/python/build.mk
	@/usr/bin/python3 -m pip download --quiet --disable-pip-version-check --dest $(@D) flit_core==3.12.0
	@touch $@

TEST_NEEDS += build/python/wheels/fetched
LINT_TARGETS += lint-client-python

# lint-python's flake8 covers this folder too.
.PHONY: lint-client-python
lint-client-python:
	@/usr/bin/python3 -m mypy --strict --no-error-summary --cache-dir build/lint/mypy-client client/python/stackwell
