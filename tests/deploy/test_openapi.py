"""Tests the OpenAPI document with tools that users run on it: a fuzzer and a client generator."""

import json
import shutil
import sys
from pathlib import Path

from tests.deploy.commands import run
from tests.world.processes import Dev

CHECKS = "not_a_server_error,status_code_conformance,"
CHECKS += "content_type_conformance,response_schema_conformance"
TYPESCRIPT = Path(__file__).parent / "typescript"


def test_no_answer_is_a_5xx_or_departs_from_the_document(tmp_path):
    """Sending is paused, so that no URL that Schemathesis makes up is called."""
    with Dev(tmp_path, "--set", "Paused=true") as dev:
        endpoint = dev.client.create_endpoint("acme", "http://127.0.0.1:9/")
        event = dev.client.publish("acme", "a", {"n": 1})
        real = {
            "tenant": "acme",
            "endpoint": endpoint.id,
            "event": event.id,
            "delivery": event.deliveries[0].id,
        }
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{dev.url}/v1/openapi.json",
        ]
        command += [
            "-H",
            f"Authorization: Bearer {dev.key}",
            "--checks",
            CHECKS,
            "--seed",
            "1",
            "--max-examples",
            "12",
        ]
        command += ["--phases", "coverage,fuzzing", "--generation-database", "none"]

        # The first run uses ids that exist, so that requests get further than a 404. The second run
        # uses whatever ids Schemathesis makes up.
        config = tmp_path / "schemathesis.toml"
        config.write_text(
            "[parameters]\n" + "".join(f'"path.{k}" = {json.dumps(v)}\n' for k, v in real.items())
        )
        reports = [
            run(
                *command,
                "--exclude-method",
                "DELETE",
                "--exclude-path-regex",
                "waiting$",
                cwd=tmp_path,
            )
        ]
        config.unlink()
        reports.append(run(*command, cwd=tmp_path))
    assert all(" passed" in report for report in reports)


def test_a_generated_typescript_client_may_leave_out_optional_fields(world, tmp_path):
    (tmp_path / "openapi.json").write_text(world.request("GET", "/v1/openapi.json").text)
    (tmp_path / "node_modules").symlink_to(TYPESCRIPT / "node_modules")
    shutil.copy(TYPESCRIPT / "calls.ts", tmp_path)
    tools = TYPESCRIPT / "node_modules/.bin"

    generate = (tools / "openapi-typescript", "openapi.json", "-o", "hookpost.ts")
    run(*generate, cwd=tmp_path, REDOCLY_TELEMETRY="off")
    modules = ("--target", "es2022", "--module", "preserve")
    assert run(tools / "tsc", "--strict", "--noEmit", *modules, "calls.ts", cwd=tmp_path) == ""


def test_the_document_tells_what_stands_for_a_field_that_is_left_out(world):
    enabling = world.get("/v1/openapi.json")["components"]["schemas"]["Enabling"]
    assert enabling["properties"]["held"]["description"] == 'Default: "send".'
