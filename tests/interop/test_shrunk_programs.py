"""Programs that the real esbuild and ProGuard have shrunk, with maps that the real sentry-cli has uploaded."""

import shutil
import subprocess
from pathlib import Path

import pytest

from access_tokens import make_token
from crash_reports import crash, groups_of
from harness import PATIENCE_SECONDS, Service, environment
from script_harness import install
from symbol_files import build_id, compile_program

HERE = Path(__file__).parent


def run(*command, cwd=None, **variables):
    result = subprocess.run(command, cwd=cwd, env=environment(**variables), capture_output=True, text=True,
                            timeout=2 * PATIENCE_SECONDS)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture
def guarded(start_collector, tmp_path):
    tokens = {scope: make_token(tmp_path / "tokens", "acme", scope) for scope in ("symbols", "upload,read")}
    collector = start_collector("--tokens", tmp_path / "tokens")
    collector.token, collector.symbols_token = tokens["upload,read"], tokens["symbols"]
    collector.dsn = f"http://{collector.token}@127.0.0.1:{collector.port}/service/shop/1"
    return collector


def sentry_cli(installed, version, collector, folder, *arguments):
    program = installed("maps") / {3: "site/bin/sentry-cli", 4: "node_modules/.bin/sentry"}[version]
    if version == 4:
        renamed = {"sourcemaps": ["sourcemap"], "proguard": ["debug-files", "proguard"]}
        arguments = [*renamed.get(arguments[0], arguments[:1]), *arguments[1:]]
    run(program, *arguments, cwd=folder, HOME=folder, SENTRY_URL=collector.url, SENTRY_ORG="acme",
        SENTRY_PROJECT="shop", SENTRY_AUTH_TOKEN=collector.symbols_token, SENTRY_DISABLE_UPDATE_CHECK="1",
        SENTRY_CLI_NO_UPDATE_CHECK="1", SENTRY_CLI_NO_TELEMETRY="1")


def line_of(path, text):
    [number] = [number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line]
    return number


def functions_in(service, type, **parameters):
    return {function["name"]: function for function in service.query("/v1/top", type=type, limit=0,
                                                                     **parameters)["functions"]}


@pytest.mark.parametrize("version, by_release", [(3, False), (4, True)])
def test_minified_typescript(guarded, installed, tmp_path, tmp_path_factory, version, by_release):
    for name in "shop.ts", "cart.ts":
        shutil.copy(HERE / "maps" / name, tmp_path)
    run(installed("maps") / "node_modules/.bin/esbuild", "shop.ts", "--bundle", "--minify", "--sourcemap",
        "--platform=node", "--external:@sentry/node", "--outdir=dist", cwd=tmp_path)
    if not by_release:
        sentry_cli(installed, version, guarded, tmp_path, "sourcemaps", "inject", "dist")
    library = install("node", tmp_path_factory)
    run("node", "--cpu-prof", "--cpu-prof-name=shop.cpuprofile", "--require", "stackwell/register", "dist/shop.js",
        guarded.dsn, "1.4.0", cwd=tmp_path, STACKWELL_SERVER=guarded.url, STACKWELL_TOKEN=guarded.token,
        STACKWELL_SERVICE="library", STACKWELL_LABELS="version=1.4.0" if by_release else "",
        NODE_PATH=f"{installed('sentry')}/node_modules:{library.folder}/node_modules")
    shop, profiled = Service(guarded, "shop"), Service(guarded, "library")
    shop.ingest(tmp_path / "shop.cpuprofile", labels={"version": "1.4.0"})
    assert "checkedPrice" not in groups_of(shop, 1)[0]["title"]
    assert "weighDiscounts" not in functions_in(shop, "samples")

    sentry_cli(installed, version, guarded, tmp_path, "sourcemaps", "upload",
               *(["--release", "1.4.0", "--no-rewrite"] if by_release else []), "dist")
    [group] = groups_of(shop, 1)
    assert group["title"] == "RangeError in checkedPrice"
    frames = crash(guarded, group["latest_crash"])["threads"][0]["code_frames"]
    cart, main = tmp_path / "cart.ts", tmp_path / "shop.ts"
    assert [(frame["function"], frame["file"], frame["line"]) for frame in frames[:5] if frame["line"]] == [
        ("checkedPrice", "../cart.ts", line_of(cart, "throw")), ("(anonymous)", "../cart.ts", line_of(cart, ".map(")),
        ("Cart.total", "../cart.ts", line_of(cart, ".map(")), ("checkOut", "../shop.ts", line_of(main, "new Cart"))]
    source = frames[0]["source"]
    assert "throw new RangeError" in source["lines"][frames[0]["line"] - source["first_line"]]
    for service, type in (shop, "samples"), (profiled, "cpu"):
        functions = functions_in(service, type)
        hot = functions["weighDiscounts"]
        assert (hot["file"], hot["line"]) == ("../cart.ts", line_of(cart, "function weighDiscounts"))
        assert functions["checkOut"]["total"] >= hot["total"] > 0
        assert service.query("/v1/symbols/source", type=type, file="../cart.ts")["text"] == cart.read_text()


def test_java_shrunk_by_proguard(guarded, installed, tmp_path):
    source, sentry = HERE / "proguard/Till.java", installed("java") / "jars/sentry.jar"
    run("javac", "-J-XX:TieredStopAtLevel=1", "-cp", sentry, "-d", tmp_path / "classes", source)
    (tmp_path / "rules").write_text(f"""
        -injars classes
        -outjars till.jar
        -libraryjars <java.home>/jmods/java.base.jmod(classes/java/lang/**.class)
        -libraryjars {sentry}(io/sentry/Sentry.class,io/sentry/Sentry$*.class,io/sentry/SentryOptions.class)
        -dontwarn
        -keep class shop.Till {{ public static void main(java.lang.String[]); }}
        -optimizations method/inlining/*
        -keepattributes SourceFile,LineNumberTable
        -renamesourcefileattribute SourceFile
        -printmapping mapping.txt
        """)
    run("java", "-XX:TieredStopAtLevel=1", "-cp", installed("proguard") / "jars/*", "proguard.ProGuard", "@rules",
        cwd=tmp_path)
    sentry_cli(installed, 3, guarded, tmp_path, "proguard", "upload", "mapping.txt")
    [stored] = guarded.get("/v1/symbols").ok()["files"]
    assert stored["kind"] == "proguard" and stored["inlined_calls"] > 0
    run("java", "-XX:TieredStopAtLevel=1", "-XX:StartFlightRecording:filename=till.jfr,settings=none,"
        "+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=10ms", "-cp", f"till.jar:{sentry}", "shop.Till",
        guarded.dsn, stored["debug_id"], cwd=tmp_path)

    shop = Service(guarded, "shop")
    [group] = groups_of(shop, 1)
    assert group["title"] == "PriceException in Cart.checkedPrice"
    frames = crash(guarded, group["latest_crash"])["threads"][0]["code_frames"]
    assert [(frame["function"], frame["line"]) for frame in frames] == [
        ("checkedPrice", line_of(source, "throw new")), ("total", line_of(source, "return weighDiscounts")),
        ("main", line_of(source, "println"))]
    shop.ingest(tmp_path / "till.jfr", labels={"proguard_uuid": stored["debug_id"]})
    assert functions_in(shop, "cpu")["shop/Cart.weighDiscounts"]["self"] > 0


@pytest.mark.parametrize("version", [3, 4])
def test_debug_files_and_proguard_maps(guarded, installed, tmp_path, version):
    program = compile_program(tmp_path, "shop")
    (tmp_path / "mapping.txt").write_text("shop.Cart -> a.a:\n    1:1:int total():7:7 -> a\n")
    sentry_cli(installed, version, guarded, tmp_path, "debug-files", "upload", program)
    sentry_cli(installed, version, guarded, tmp_path, "proguard", "upload", "mapping.txt")
    proguard, native = guarded.get("/v1/symbols").ok()["files"]
    assert (native["build_id"], native["detail"]) == (build_id(program), "inlined")
    # Both derive the same UUID from the text.
    direct = guarded.command("symbols", "upload", tmp_path / "mapping.txt", "--token", guarded.symbols_token)
    assert proguard["debug_id"] in direct.stdout
    assert all(path.name.startswith("done-") for path in guarded.data.glob("files/*/pieces/*"))
