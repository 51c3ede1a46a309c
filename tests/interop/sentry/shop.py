"""Reports errors with Sentry's own SDK, and dies of the last. Its arguments are the DSN and a compression."""

import sys

import sentry_sdk

sentry_sdk.init(dsn=sys.argv[1], release="shop@2.1.0", server_name="web-1", shutdown_timeout=60,
                _experiments={"transport_compression_algo": sys.argv[2]})


def parse_price(text):
    return int(text)


def charge_card(order):
    try:
        return order["card"]
    except KeyError as error:
        raise RuntimeError("cannot charge") from error


transport = sentry_sdk.get_client().transport
send_once = transport.capture_envelope
transport.capture_envelope = lambda envelope: [send_once(envelope) for _ in range(2)]

for price in ["1,5", "ten", ""]:
    try:
        parse_price(price)
    except ValueError:
        sentry_sdk.capture_exception()
for shelf in [3, 41]:
    sentry_sdk.capture_message(f"shelf {shelf} is empty", "error")
charge_card({})
