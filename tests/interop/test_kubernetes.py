"""Helm installs the chart on a real API server, whose pods the collector then follows. There is no kubelet: the test
starts the programs, and gives their pods a status."""

import contextlib
import json
import secrets
import socket
import ssl
import subprocess
import urllib.error
import urllib.request

import pytest

from discovery_servers import await_targets
from harness import PATIENCE_SECONDS, ROOT, Service, environment, wait_for
from test_scraped_go import running, totals

pytestmark = pytest.mark.slow

TOOLS = ROOT / "build/interop/kubernetes"
PODS = "/api/v1/namespaces/shop/pods"
MONITORS = {
    "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
    "spec": {"group": "monitoring.coreos.com", "scope": "Namespaced",
             "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
             "versions": [{"name": "v1", "served": True, "storage": True, "schema": {
                 "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}}]}}


def free_ports(count):
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Kubernetes:
    def __init__(self, folder):
        self.folder = folder
        self.token = secrets.token_hex(16)
        self.certificate = folder / "certificate"
        self.processes = {}
        self.port, store, peer = free_ports(3)
        self.url, self.store, peer = f"https://127.0.0.1:{self.port}", *(f"http://127.0.0.1:{n}" for n in (store, peer))
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-addext",
                        "subjectAltName=IP:127.0.0.1", "-keyout", folder / "key", "-out", self.certificate],
                       check=True, capture_output=True)
        (folder / "users").write_text(f"{self.token},admin,1,system:masters\n")
        (folder / "kubeconfig").write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": self.url,
                                                      "certificate-authority": str(self.certificate)}}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}))
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(
            context=ssl.create_default_context(cafile=self.certificate)))
        self.spawn("etcd", "--data-dir", "etcd-data", "--listen-client-urls", self.store, "--advertise-client-urls",
                   self.store, "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
                   "--initial-cluster", f"default={peer}")

    def spawn(self, name, *arguments):
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen([TOOLS / "bin" / name, *arguments], cwd=self.folder, stdout=log,
                                                    stderr=log, env=environment())

    def kill(self, name):
        with self.processes.pop(name) as process:
            process.kill()

    def start_server(self):
        """Its watches by lists need a newer etcd."""
        self.spawn("kube-apiserver", f"--etcd-servers={self.store}", "--bind-address=127.0.0.1",
                   "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", f"--secure-port={self.port}",
                   "--tls-cert-file=certificate", "--tls-private-key-file=key", "--token-auth-file=users",
                   "--authorization-mode=RBAC", "--service-account-key-file=key",
                   "--service-account-signing-key-file=key", "--service-account-issuer=https://test.invalid",
                   "--service-cluster-ip-range=10.0.0.0/24", "--disable-admission-plugins=ServiceAccount",
                   "--feature-gates=WatchList=false")

        def is_ready():
            assert self.processes["kube-apiserver"].poll() is None, (self.folder / "kube-apiserver.log").read_text()
            with contextlib.suppress(OSError):
                return self.call("GET", "/readyz")

        wait_for(is_ready, "the API server")

    def call(self, method, path, body=None, token=None):
        request = urllib.request.Request(self.url + path, body and json.dumps(body).encode(), method=method, headers={
            "Authorization": f"Bearer {token or self.token}",
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"})
        with self.opener.open(request, timeout=PATIENCE_SECONDS) as reply:
            return json.load(reply) if "json" in reply.headers["Content-Type"] else reply.read()

    def install(self, namespace, *arguments):
        subprocess.run([TOOLS / "bin/helm", "install", "stackwell", ROOT / "deploy/helm/stackwell", "--namespace",
                        namespace, "--create-namespace", "--kubeconfig", self.folder / "kubeconfig", *arguments],
                       env={"HOME": self.folder}, check=True, timeout=PATIENCE_SECONDS)

    def account_token(self, namespace):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/stackwell/token"
        return self.call("POST", path, {"spec": {}})["status"]["token"]

    def may_get(self, token, path):
        try:
            return bool(self.call("GET", path, token=token))
        except urllib.error.HTTPError as refusal:
            assert refusal.code == 403
            return False

    def register(self, name, program):
        annotations = {"parca.dev/scrape": "true", "pyroscope.io/service_name": "checkout"}
        port = {"name": "pprof", "containerPort": int(program.address.split(":")[1])}
        self.call("POST", PODS, {"metadata": {"name": name, "annotations": annotations},
                                 "spec": {"containers": [{"name": "app", "image": "checkout:1.0", "ports": [port]}]}})
        self.call("PATCH", f"{PODS}/{name}/status", {"status": {"phase": "Running", "podIP": "127.0.0.1",
                                                                "podIPs": [{"ip": "127.0.0.1"}]}})


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    subprocess.run([ROOT / "tests/deploy/conda-tools", TOOLS, "etcd=3.4.16", "kubernetes-server=1.34.3",
                    "kubernetes-helm=4.2.0"], check=True)
    cluster = Kubernetes(tmp_path_factory.mktemp("kubernetes"))
    try:
        cluster.start_server()
        cluster.call("POST", "/api/v1/namespaces", {"metadata": {"name": "shop"}})
        cluster.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", MONITORS)
        yield cluster
    finally:
        for name in list(cluster.processes):
            cluster.kill(name)


def test_pods_are_scraped_as_they_come_and_go(kubernetes, installed, start_collector, tmp_path):
    subprocess.run(["make", "--silent", "build/interop/scraped-go/program"], cwd=ROOT, check=True)
    settings = f"interval=2s api_token_file={tmp_path}/token api_ca_file={kubernetes.certificate}"
    kubernetes.install("one", "--set", "tokensSecret=,discovery.pods.enabled=true",
                       "--set-literal", f"discovery.pods.settings={settings}")
    token = kubernetes.account_token("one")
    for path in ["/api/v1/secrets", "/api/v1/nodes", "/api/v1/namespaces/one/configmaps", f"{PODS}/first/log"]:
        assert not kubernetes.may_get(token, path)
    (tmp_path / "token").write_text(token)
    config = kubernetes.call("GET", "/api/v1/namespaces/one/configmaps/stackwell")["data"]["single.conf"]
    (tmp_path / "config").write_text(config)

    with running(installed) as first, running(installed) as second:
        first.get("/park?25")
        second.get("/park?7")
        kubernetes.register("first", first)
        collector = start_collector("--config", tmp_path / "config", env={
            "KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(kubernetes.port)})

        def await_parked(matchers, count):
            wait_for(lambda: all(each["last_success_ns"] for target in collector.get("/v1/targets").ok()["targets"]
                                 for each in target["profiles"]), "a scrape of every profile")
            assert totals(Service(collector, "checkout"), "goroutine", matchers=matchers)["main.parked"] == count

        assert await_targets(collector, "pod", ["first"])["first"]["labels"] == {
            "service_name": "checkout", "namespace": "shop", "pod": "first", "container": "app", "version": "1.0",
            "instance": first.address}
        await_parked('pod="first",version="1.0"', 25)

        kubernetes.register("second", second)
        kubernetes.call("PATCH", f"{PODS}/first", {"metadata": {"labels": {"app.kubernetes.io/version": "1.1"}}})
        await_targets(collector, "version", ["1.0", "1.1"])
        await_parked('pod="second"', 7)
        await_parked('version="1.1"', 25)

        kubernetes.call("PATCH", f"{PODS}/first/status", {"status": {"phase": "Succeeded"}})
        await_targets(collector, "pod", ["second"])

        kubernetes.kill("kube-apiserver")
        wait_for(lambda: collector.metrics()["stackwell_discovery_failing_sources"], "the outage to be seen")
        await_targets(collector, "pod", ["second"])
        kubernetes.start_server()
        kubernetes.register("third", first)
        kubernetes.call("DELETE", f"{PODS}/second")
        await_targets(collector, "pod", ["third"])
        assert collector.metrics()["stackwell_discovery_failing_sources"] == 0


def test_the_cluster_installs_with_permission_for_one_namespace(kubernetes):
    kubernetes.install("many", "--values", ROOT / "tests/deploy/cluster-values.yaml",
                       "--set", "serviceMonitor.enabled=true,serviceMonitor.tokenSecret=stackwell-read")

    def listed(group, kind):
        items = kubernetes.call("GET", f"/{group}/namespaces/many/{kind}")["items"]
        return {each["metadata"]["name"]: each for each in items}

    mounts_token = {name: each["spec"]["template"]["spec"]["automountServiceAccountToken"]
                    for kind in ("deployments", "daemonsets") for name, each in listed("apis/apps/v1", kind).items()}
    assert mounts_token == {"stackwell-gateway": True, "stackwell-builder": False, "stackwell-querier": False,
                            "stackwell-attach": False}
    selector = listed("apis/monitoring.coreos.com/v1", "servicemonitors")["stackwell"]["spec"]["selector"]
    services = listed("api/v1", "services").values()
    assert [selector["matchLabels"].items() <= each["metadata"]["labels"].items() for each in services] == [True] * 3
    configs = listed("api/v1", "configmaps")["stackwell"]["data"]
    assert "discover = kubernetes namespace=shop" in configs["gateway.conf"]
    assert "discover" not in configs["builder.conf"] and 'tenant-series = "1000000"' in configs["builder.conf"]
    builder = listed("apis/apps/v1", "deployments")["stackwell-builder"]["spec"]["template"]["spec"]
    secret_of = {each["name"]: each["secret"]["secretName"] for each in builder["volumes"] if "secret" in each}
    [container] = builder["containers"]
    mounted = {each["mountPath"]: secret_of.get(each["name"]) for each in container["volumeMounts"]}
    assert (mounted["/etc/stackwell/s3"], mounted["/etc/stackwell/kafka"]) == ("stackwell-s3", "stackwell-kafka")
    assert {"name": "AWS_SHARED_CREDENTIALS_FILE", "value": "/etc/stackwell/s3/credentials"} in container["env"]
    for line in 's3-credentials = "file"', 'kafka-password-file = "/etc/stackwell/kafka/password"':
        assert line in configs["builder.conf"]
    token = kubernetes.account_token("many")
    assert kubernetes.may_get(token, PODS) and not kubernetes.may_get(token, "/api/v1/pods")
