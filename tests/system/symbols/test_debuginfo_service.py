"""Programs that are uploaded as Alloy and profilecli do it."""

import json

from pprof_builder import field
from symbol_files import addr2line, build_id, compile_program, functions, places, split

SERVICE = "/debuginfo.v1alpha1.DebuginfoService/"


def test_a_build_is_wanted_until_its_files_are_stored(service, tmp_path):
    program = compile_program(tmp_path, "shop")
    stripped, debug = split(program)
    build = build_id(program)

    def post(method, body, content_type="application/proto"):
        return service.collector.request("POST", SERVICE + method, body, {"Content-Type": content_type})

    def wanted():
        """From an agent, which has only the program, and from a person."""
        agent = post("ShouldInitiateUpload", field(1, field(1, build) + field(3, "ab12") + field(5, 1)))
        person = post("ShouldInitiateUpload", json.dumps({"file": {"gnuBuildId": build}}), "application/json")
        assert agent.status == 200
        return agent.body.startswith(field(1, 1)), person.ok().get("shouldInitiateUpload", False)

    assert wanted() == (True, True)
    assert post("UploadFinished", field(1, build)).json()["code"] == "not_found"
    assert post(f"Upload/{build}", stripped.read_bytes()[:100], "").status == 400
    assert build in post(f"Upload/{40 * '1'}", stripped.read_bytes(), "").problem(409)
    assert post(f"Upload/{build}", stripped.read_bytes(), "").status == 200
    finished = post("UploadFinished", field(1, build))
    assert (finished.status, finished.body, wanted()) == (200, b"", (False, True))
    assert post(f"Upload/{build}", debug.read_bytes(), "").status == 200
    assert wanted() == (False, False)
    addresses = [functions(program)["main"].start]
    assert places(service, program, addresses) == addr2line(program, addresses)
    assert post("ShouldInitiateUpload", "{}", "application/json").ok() == {"reason": "the file has no GNU build id"}
    assert post("ShouldInitiateUpload", b"\x0a\x7f").json()["code"] == "invalid_argument"
