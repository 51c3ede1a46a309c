"""Reports two bugs with Sentry's own SDK, each wrapped and unwrapped. The DSN is its argument."""

import sys

import sentry_sdk

# The second build has more lines here.


def price():
    return {}["tea"]


def reserve():
    return {}["shelf"]


def attempt(bug):
    try:
        bug()
    except KeyError as error:
        return error


def checkout(bug, wrapper):
    error = attempt(bug)
    if wrapper == "group":
        return ExceptionGroup("some failed", [error, attempt(bug)])  # noqa: F821
    if wrapper == "from":
        try:
            raise RuntimeError("checkout failed") from error
        except RuntimeError as wrapped:
            return wrapped
    return error


sentry_sdk.init(dsn=sys.argv[1], shutdown_timeout=60)
for bug in [price, reserve]:
    for wrapper in [None, "from", "group"]:
        sentry_sdk.capture_exception(checkout(bug, wrapper))
