"""Stands before MinIO on loopback and does what AWS documents and MinIO does not. It also issues credentials."""

import hashlib
import hmac
import http.client
import http.server
import json
import re
import secrets
import threading
import time
from collections import Counter
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote

WEB_IDENTITY_ROLE = "arn:aws:iam::123456789012:role/stackwell"


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict  # with names in lower case
    body: bytes = b""


def canonical_query(query):
    return "&".join(f"{quote(name, safe='')}={quote(value, safe='')}" for name, value in sorted(query.items()))


def signature(request, names, scope, secret):
    canonical = "\n".join([request.method, request.path, canonical_query(request.query),
                           *(f"{name}:{request.headers[name]}" for name in names), "", ";".join(names),
                           hashlib.sha256(request.body).hexdigest()])
    key = f"AWS4{secret}".encode()
    for part in scope.split("/"):
        key = hmac.digest(key, part.encode(), "sha256")
    signed = ["AWS4-HMAC-SHA256", request.headers["x-amz-date"], scope, hashlib.sha256(canonical.encode()).hexdigest()]
    return hmac.digest(key, "\n".join(signed).encode(), "sha256").hex()


def refusal(status, code, more="", **headers):
    return status, headers, f'<?xml version="1.0"?>\n  <Error><Code>{code}</Code>{more}</Error>'.encode()


class Server:
    """Answers each Request with the status, headers and body that `answer` gives."""

    def __init__(self, answer):
        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self):
                path, _, query = self.path.partition("?")
                status, headers, body = answer(Request(
                    self.command, path, dict(parse_qsl(query, keep_blank_values=True)),
                    {name.lower(): value for name, value in self.headers.items()},
                    self.rfile.read(int(self.headers.get("Content-Length", 0)))))
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_PUT = do_POST = do_DELETE = serve

            def log_message(self, *_):
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self.server.server_port
        self.endpoint = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()


class AwsProxy(Server):
    """It may stand for an S3Server in a Cluster. `fault(request)` may give a reply in place of the bucket's."""

    def __init__(self, s3):
        self.s3 = s3
        self.credentials = s3.credentials
        self.root_key, self.root_secret = s3.credentials.values()
        self.accepted = {self.root_key: (self.root_secret, None, float("inf"))}  # secret, token, expiry
        self.lifetime_seconds = 3600
        self.identity_token = "first+token/="
        self.page_keys_max = None  # if set, an empty page also comes before each of those
        self.fault = lambda request: None
        self.uses = Counter()  # of each access key
        self.hosts = set()
        self.issued = []
        self.expired_uses = 0
        super().__init__(self.answer)
        self.url = f"{self.endpoint}/stackwell"

    def issue(self):
        key, secret, token = "ASIA" + secrets.token_hex(8), secrets.token_hex(20), secrets.token_hex(600) + "/+="
        expiry = int(time.time() + self.lifetime_seconds)
        self.accepted[key] = secret, token, expiry
        self.issued.append(key)
        return key, secret, token, time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(expiry))

    def expire_all(self):
        for key in list(self.issued):
            self.accepted[key] = *self.accepted[key][:2], 0

    def assume_role(self, request):
        form = dict(parse_qsl(request.body.decode()))
        if form != {"Action": "AssumeRoleWithWebIdentity", "Version": "2011-06-15", "RoleArn": WEB_IDENTITY_ROLE,
                    "RoleSessionName": "stackwell", "WebIdentityToken": self.identity_token}:
            return 400, {}, b"<ErrorResponse><Error><Code>InvalidIdentityToken</Code></Error></ErrorResponse>"
        fields = zip(["AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration"], self.issue())
        return 200, {}, ('<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">'
                         "<AssumeRoleWithWebIdentityResult><Credentials>"
                         + "".join(f"<{name}>{value}</{name}>" for name, value in fields) +
                         "</Credentials></AssumeRoleWithWebIdentityResult>"
                         "</AssumeRoleWithWebIdentityResponse>").encode()

    def container_credentials(self, request):
        if request.headers.get("authorization") != self.identity_token:
            return 401, {}, b""
        return 200, {}, json.dumps(dict(zip(["AccessKeyId", "SecretAccessKey", "Token", "Expiration"],
                                            self.issue()))).encode()

    def refuse_signature(self, request):
        key, scope, names, given = re.fullmatch(r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), "
                                                r"Signature=(\w+)", request.headers["authorization"]).groups()
        names = names.split(";")
        if key not in self.accepted:
            return refusal(403, "InvalidAccessKeyId")
        secret, token, expiry = self.accepted[key]
        if (given != signature(request, names, scope, secret) or request.headers.get("x-amz-security-token") != token
                or request.headers.get("x-amz-content-sha256") != hashlib.sha256(request.body).hexdigest()
                or any(name.startswith("x-amz-") and name not in names for name in request.headers)):
            return refusal(403, "SignatureDoesNotMatch")
        if time.time() > expiry:
            self.expired_uses += 1
            return refusal(400, "ExpiredToken")
        self.uses[key] += 1

    def forward(self, request):
        """Straight to MinIO, with its own credentials."""
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {name: value for name, value in request.headers.items()
                   if name in ("range", "if-none-match", "content-md5")}
        headers.update({"host": f"127.0.0.1:{self.s3.port}", "x-amz-date": now,
                        "x-amz-content-sha256": hashlib.sha256(request.body).hexdigest()})
        names, scope = sorted(headers), f"{now[:8]}/us-east-1/s3/aws4_request"
        signed = signature(Request(request.method, request.path, request.query, headers, request.body), names, scope,
                           self.root_secret)
        headers["authorization"] = (f"AWS4-HMAC-SHA256 Credential={self.root_key}/{scope}, "
                                    f"SignedHeaders={';'.join(names)}, Signature={signed}")
        connection = http.client.HTTPConnection("127.0.0.1", self.s3.port)
        try:
            connection.request(request.method, f"{request.path}?{canonical_query(request.query)}", request.body,
                               headers)
            reply = connection.getresponse()
            return reply.status, {}, reply.read()
        finally:
            connection.close()

    def list_sparsely(self, request):
        token = request.query.pop("continuation-token", "")
        if not token.startswith("after/empty+="):
            return 200, {}, ("<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>"
                             f"after/empty+={token}</NextContinuationToken></ListBucketResult>").encode()
        if token := token.removeprefix("after/empty+="):
            request.query["continuation-token"] = token
        request.query["max-keys"] = str(min(int(request.query["max-keys"]), self.page_keys_max))
        return self.forward(request)

    def answer(self, request):
        if issuer := {"/sts": self.assume_role, "/container": self.container_credentials}.get(request.path):
            return self.fault(request) or issuer(request)
        if refused := self.refuse_signature(request):
            return refused
        self.hosts.add(request.headers["host"])
        if virtual := re.fullmatch(r"(.+)\.localhost:\d+", request.headers["host"]):
            request.path = f"/{virtual[1]}{request.path}"
        is_sparse = self.page_keys_max and "list-type" in request.query
        return self.fault(request) or (self.list_sparsely if is_sparse else self.forward)(request)
