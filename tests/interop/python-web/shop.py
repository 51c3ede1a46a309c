"""What the three applications do, whatever their framework."""

import hashlib
import os
import time

# With no server named, the application is as it would be without the library.
PROFILED = "STACKWELL_SERVER" in os.environ

kept = []


def price():
    total = 0
    for item in range(600_000):
        total += item * item
    return total


def sign():
    return hashlib.pbkdf2_hmac("sha256", b"order", b"salt", 40_000).hex()


def checkout():
    return f"{price()} {sign()}"


def call_bank():
    time.sleep(0.1)
    return "paid"


def remember():
    kept.append([bytes(1000) for _ in range(3000)])
    return "kept"


def refuse():
    raise LookupError("no such card")
