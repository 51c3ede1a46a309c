"""The bucket behaves as AWS documents, and credentials expire."""

import base64
import contextlib
import hashlib
import itertools
import json
import random
import secrets
import time
from collections import Counter

import pytest

from aws_proxy import WEB_IDENTITY_ROLE, AwsProxy, Request, Server, refusal
from cluster_harness import Cluster
from crash_reports import event, send
from harness import Service, run_command, wait_for
from map_files import assemble, send_chunks, sha1


@pytest.fixture
def aws(s3):
    with contextlib.closing(AwsProxy(s3)) as proxy:
        yield proxy


@pytest.fixture
def cluster(tmp_path, broker, aws):
    made = Cluster(tmp_path, broker, aws, "--shards", 1, "--max-delay", "1s")
    yield made
    made.stop()


@pytest.fixture
def elsewhere():
    """A server that nothing may ask."""
    asked = []
    with contextlib.closing(Server(lambda request: asked.append(request) or (404, {}, b""))) as server:
        yield server
    assert asked == []


def crash(node):
    return send(Service(node, "shop"), event())


def complaint(cluster, *flags, env=None):
    result = run_command("serve", "--role", "querier", "--listen", "127.0.0.1:0", "--data", cluster.directory / "data",
                         *cluster.flags, *flags, env=cluster.s3.credentials if env is None else env, check=False)
    assert result.returncode
    return result.stderr


def check_totals(cluster):
    cluster.start("gateway", "builder", "querier")
    for _ in range(5):
        crash(cluster.gateways[0]).ok()
        cluster.gateways[0].ingest("main;work 7")
    shop = Service(cluster.queriers[0], "shop")
    wait_for(lambda: shop.query("/v1/crashes/counts")["count"] >= 5, "the crashes")
    cluster.settle()
    assert (cluster.queriers[0].total(), shop.query("/v1/crashes/counts")["count"]) == (35, 5)


def test_short_and_empty_pages_at_a_virtual_host(cluster, aws):
    """libcurl itself takes every name under localhost for loopback."""
    aws.page_keys_max = 2
    cluster.flags += ["--bucket", f"http://localhost:{aws.port}/stackwell/{cluster.name}", "--s3-addressing", "virtual"]
    check_totals(cluster)
    assert aws.hosts == {f"stackwell.localhost:{aws.port}"}


def test_a_large_upload_that_the_bucket_fails_to_give_for_a_while_is_not_lost(cluster, aws):
    replies = iter([refusal(404, "NoSuchKey"), (200, {}, b""), (200, {}, b"<html>Down for maintenance</html>")])
    aws.fault = lambda request: request.method == "GET" and "/spilled/" in request.path and next(replies, None)
    cluster.start("gateway", "builder", "querier")
    names = random.Random(1)
    cluster.gateways[0].ingest("".join(f"main;{names.randbytes(4000).hex()} 1\n" for _ in range(500)))
    cluster.settle()
    assert (cluster.queriers[0].total(), next(replies, None)) == (500, None)


def test_a_failed_listing_does_not_pass_for_an_absent_file(cluster, aws):
    cluster.start("builder", "querier")
    querier = cluster.queriers[0]
    send_chunks(querier, b"first")
    aws.fault = lambda request: refusal(403, "AccessDenied") if "/files/" in request.query.get("prefix", "") else None
    asked = json.dumps({"checksum": sha1(b"first"), "chunks": [sha1(b"first")], "projects": ["shop"]})
    replies = [querier.request("POST", "/api/0/organizations/acme/artifactbundle/assemble/", asked),
               querier.get(f"/v1/crashes/{32 * '1'}")]
    assert [reply.status for reply in replies] == [503, 503]
    aws.fault = lambda request: None
    assert assemble(querier, [b"first", b"second"])["missingChunks"] == [sha1(b"second")]
    assert querier.get(f"/v1/crashes/{32 * '1'}").status == 404


def test_a_crash_that_was_processed_late_is_not_vouched_for_until_it_is_seen(cluster, aws):
    """The querier passes the time of the report while that cannot be read, and the builder then cannot build it."""
    cluster.start("gateway", "builder", "querier")
    reads = Counter()

    def fault(request):
        if request.method == "GET" and "/files/inbox/" in request.path:
            reads[request.path] += 1
            return refusal(403, "AccessDenied") if reads[request.path] > 1 else None

    aws.fault = fault
    crash(cluster.gateways[0]).ok()
    acknowledged_ns = time.time_ns()
    cluster.settle()
    shop = Service(cluster.queriers[0], "shop")
    with cluster.builders[0].suspended():
        aws.fault = lambda request: None
        wait_for(lambda: aws.s3.keys(f"{cluster.name}/files/inbox/") == [], "the report to be processed")
        answer = shop.query("/v1/crashes")
        assert answer["count"] == 0 and answer["coverage"]["complete_until_ns"] < acknowledged_ns
    wait_for(lambda: shop.query("/v1/crashes")["coverage"]["complete_until_ns"] >= acknowledged_ns, "the querier")
    assert shop.query("/v1/crashes")["count"] == 1


def test_passing_refusals_change_no_total(cluster, aws, elsewhere):
    """The first try of each request fails, some of them after the write took effect."""
    tries, kinds, met = Counter(), itertools.cycle(range(6)), set()

    def fault(request):
        name = request.method, request.path, str(request.query)
        tries[name] += 1
        if tries[name] > 1:
            return None
        met.add(kind := next(kinds))
        if kind == 0 and "if-none-match" in request.headers:
            return refusal(409, "ConditionalRequestConflict")
        if kind == 1:
            aws.forward(request)
        return [refusal(503, "SlowDown"), refusal(500, "InternalError"), refusal(200, "InternalError"),
                refusal(200, "SlowDown"), refusal(400, "RequestTimeout"),
                refusal(307, "TemporaryRedirect", Location=elsewhere.endpoint + request.path)][kind]

    aws.fault = fault
    check_totals(cluster)
    assert len(met) == 6


@pytest.mark.parametrize("reply", [refusal(503, "SlowDown"), refusal(409, "ConditionalRequestConflict"),
                                   refusal(200, "InternalError")], ids=["503", "409", "200"])
def test_a_crash_outlasts_a_burst_of_refusals(cluster, aws, s3, reply):
    gateway = cluster.node("gateway").start()
    times = []

    def fault(request):
        if request.method == "PUT" and "/files/inbox/" in request.path and len(times) < 6:
            times.append(time.monotonic())
            return reply

    aws.fault = fault
    crash(gateway).ok()
    assert len(times) == 6 and times[-1] - times[0] > 0.7
    wait_for(lambda: s3.keys(f"{cluster.name}/files/reports/"), "the report to be kept")


@pytest.mark.parametrize("reply, cause", [
    (refusal(403, "AccessDenied"), "HTTP 403 AccessDenied"),
    ((200, {}, b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>"), "no continuation token"),
    ((200, {}, b"<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>same</NextContinuationToken>"
               b"</ListBucketResult>"), "does not advance")], ids=["denied", "no token", "same token"])
def test_a_listing_that_fails_is_logged_and_counted(cluster, aws, reply, cause):
    aws.fault = lambda request: "/files/inbox/" in request.query.get("prefix", "") and reply
    gateway = cluster.node("gateway").start()
    wait_for(lambda: cause in gateway.log(), "the cause")
    assert "cannot list files/inbox/" in gateway.log() and gateway.metrics()["stackwell_bucket_failures_total"] > 0


def test_a_redirect_is_explained_and_not_followed(cluster, aws, elsewhere):
    aws.fault = lambda request: refusal(301, "PermanentRedirect", f"<Endpoint>127.0.0.1:{elsewhere.port}</Endpoint>",
                                        Location=elsewhere.endpoint, x_amz_bucket_region="eu-west-1")
    assert f'endpoint "127.0.0.1:{elsewhere.port}" in the region "eu-west-1"' in complaint(cluster)


def test_the_start_names_the_rule_that_a_versioned_bucket_lacks(cluster, aws):
    bucket = f"/versioned-{secrets.token_hex(4)}"
    cluster.flags += ["--bucket", f"{aws.endpoint}{bucket}/ours"]

    def put(setting, xml):
        digest = base64.b64encode(hashlib.md5(xml.encode()).digest()).decode()
        reply = aws.forward(Request("PUT", bucket, setting, {"content-md5": digest}, xml.encode()))
        assert reply[0] == 200, reply

    def said(*rules):
        if rules:
            put({"lifecycle": ""}, "<LifecycleConfiguration>" + "".join(
                f"<Rule><Status>{status}</Status><Filter><Prefix>{prefix}</Prefix></Filter>{actions}</Rule>"
                for status, prefix, actions in rules) + "</LifecycleConfiguration>")
        querier = cluster.node("querier").start()
        querier.stop()
        return "\n".join(line for line in querier.log().splitlines() if "lifecycle" in line)

    versions = "<NoncurrentVersionExpiration><NoncurrentDays>1</NoncurrentDays></NoncurrentVersionExpiration>"
    markers = "<Expiration><ExpiredObjectDeleteMarker>true</ExpiredObjectDeleteMarker></Expiration>"
    by_age = "<Expiration><Days>9</Days></Expiration>"
    missing = 'for ever: add a lifecycle rule for the prefix "ours/" with NoncurrentVersionExpiration'
    put({}, "")
    assert said() == ""
    put({"versioning": ""}, "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>")
    assert missing in said()
    assert missing in said(("Disabled", "", versions), ("Enabled", "theirs/", versions),
                           ("Enabled", "ours/chunks/", versions))
    log = said(("Enabled", "ours/", versions), ("Enabled", "ours/chunks/", by_age))
    assert missing not in log and "with ExpiredObjectDeleteMarker" in log and "expires current objects" in log
    assert said(("Enabled", "", versions + markers), ("Enabled", "theirs/", by_age)) == ""
    aws.fault = lambda request: "versioning" in request.query and refusal(403, "AccessDenied")
    assert "s3:GetBucketVersioning" in said()


def replace(path, text):
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").rename(path)


def variables(source, aws, token_file):
    replace(token_file, aws.identity_token + "\n")
    return {"web-identity": {"AWS_ENDPOINT_URL_STS": f"{aws.endpoint}/sts", "AWS_ROLE_ARN": WEB_IDENTITY_ROLE,
                             "AWS_WEB_IDENTITY_TOKEN_FILE": str(token_file)},
            "container": {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{aws.endpoint}/container",
                          "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(token_file)}}[source]


def start_with(cluster, source, env):
    gateway = cluster.node("gateway", "--s3-credentials", source)
    gateway.env = env
    return gateway.start()


@pytest.mark.parametrize("source", ["web-identity", "container"])
def test_temporary_credentials_are_renewed(cluster, aws, tmp_path, source):
    aws.lifetime_seconds = 3
    gateway = start_with(cluster, source, variables(source, aws, tmp_path / "token"))
    # The bucket goes on taking them, so that only their stated expiry can cause the renewal.
    aws.refuse_signature = lambda request: None
    issued = len(aws.issued)
    wait_for(lambda: len(aws.issued) >= issued + 2, "renewals that no refusal caused")
    aws.lifetime_seconds = 3600
    issued = len(aws.issued)
    wait_for(lambda: len(aws.issued) > issued, "credentials that last")
    del aws.refuse_signature
    wait_for(lambda: aws.uses[aws.issued[-1]], "their use")

    aws.identity_token = "second"
    replace(tmp_path / "token", "second")
    aws.expire_all()
    crash(gateway).ok()
    assert aws.expired_uses
    for secret, token, _ in aws.accepted.values():
        assert secret not in gateway.log() and (not token or token not in gateway.log())


def test_a_credentials_file_is_read_again_and_a_broken_one_changes_nothing(cluster, aws, tmp_path):
    path = tmp_path / "credentials"

    def write():
        key, secret, token, _ = aws.issue()
        replace(path, f"[ours]\r\n# aws_access_key_id = old\r\naws_access_key_id={key}\r\naws_secret_access_key = "
                      f"{secret}\r\naws_session_token = {token}\r\n[default]\r\naws_access_key_id = other")
        return key

    write()
    gateway = start_with(cluster, "file", {"AWS_SHARED_CREDENTIALS_FILE": str(path), "AWS_PROFILE": "ours"})
    replace(path, "[ours]\naws_access_key_id = half")
    wait_for(lambda: "the profile [ours]: the access key or the secret key is missing" in gateway.log(), "the fault")
    crash(gateway).ok()
    key = write()
    wait_for(lambda: aws.uses[key], "the new key to be used")
    assert aws.expired_uses == 0


def test_only_the_named_source_is_asked(cluster, aws, elsewhere, tmp_path):
    unnamed = {**variables("web-identity", aws, tmp_path / "token"), "AWS_ENDPOINT_URL_STS": elsewhere.endpoint,
               "AWS_CONTAINER_CREDENTIALS_FULL_URI": elsewhere.endpoint,
               "AWS_EC2_METADATA_SERVICE_ENDPOINT": elsewhere.endpoint}
    assert "--s3-credentials" in complaint(cluster, env=unnamed)
    assert "set AWS_SHARED_CREDENTIALS_FILE" in complaint(cluster, "--s3-credentials", "file", env=unnamed)
    assert "must be keys, file," in complaint(cluster, "--s3-credentials", "other", env=unnamed)
    assert "takes no --s3-access-key" in complaint(cluster, "--s3-credentials", "file")
    for source, cause in ("web-identity", "HTTP 400 InvalidIdentityToken"), ("container", "HTTP 401"):
        env = variables(source, aws, tmp_path / "token")
        replace(tmp_path / "token", "wrong")
        aws.fault = lambda request: None
        assert cause in complaint(cluster, "--s3-credentials", source, env=env)
        aws.fault = lambda request: (307, {"Location": elsewhere.endpoint}, b"")
        assert "HTTP 307 is a redirect" in complaint(cluster, "--s3-credentials", source, env=env)
