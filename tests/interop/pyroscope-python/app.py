"""Usage: app.py URL SERVICE. Keeps one function busy until its input ends."""

import select
import sys

import pyroscope


def price_orders():
    total = 0
    for number in range(200000):
        total = (total * 31 + number) % 1000003
    return total


pyroscope.configure(server_address=sys.argv[1], application_name=sys.argv[2], tags={"region": "north"},
                    upload_interval=1, enable_logging=True)
while not select.select([sys.stdin], [], [], 0.005)[0]:
    with pyroscope.tag_wrapper({"route": "/cart"}):
        price_orders()
pyroscope.shutdown()
