"""Serves four requests and three users with Sentry's own SDK, and dies for the last. Takes the DSN and a release."""

import sys

import sentry_sdk

sentry_sdk.init(dsn=sys.argv[1], release=sys.argv[2], shutdown_timeout=60)


def sign_in(user, key="ghp_0123456789abcdefghijABCDEFGHIJ012345"):
    raise PermissionError(f"{user} cannot sign in with {key}")


for _ in range(4):
    sentry_sdk.start_session(session_mode="request")
    sentry_sdk.end_session()
for name in ["ann", "bo", "cy"]:
    sentry_sdk.end_session()
    sentry_sdk.set_user({"id": name})
    sentry_sdk.start_session()
    if name == "bo":
        sentry_sdk.capture_exception(ValueError("no stock"))
sign_in("cy")
