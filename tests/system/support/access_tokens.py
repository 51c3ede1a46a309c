"""Makes tokens, and presents them."""

from harness import run_command


def make_token(path, tenant, scope):
    return run_command("token", "--tokens", path, "--tenant", tenant, "--scope", scope).stdout.strip()


def bearer(token):
    return {"Authorization": f"Bearer {token}"}
