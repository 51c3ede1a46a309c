"""Makes tokens and certificates, and presents tokens."""

import subprocess

from harness import run_command


def make_token(path, tenant, scope):
    return run_command("token", "--tokens", path, "--tenant", tenant, "--scope", scope).stdout.strip()


def make_certificate(folder):
    """For 127.0.0.1. Gives its file and its key's."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes",
                    "-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key,
                    "-out", certificate], check=True, capture_output=True)
    return certificate, key


def bearer(token):
    return {"Authorization": f"Bearer {token}"}
