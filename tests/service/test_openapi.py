"""schemathesis, from the service's own OpenAPI document, against a service whose Ray is away."""

import subprocess

from hyt_core.sweep.cluster.node import free_port
from tests.filling import fill
from tests.programs import BIN, Service


def test_no_generated_request_gets_a_server_error_or_an_undocumented_answer(store, tmp_path):
    sweep = fill(store)
    # /healthz is left out because 503 is its right answer here, and DELETE because the other routes need the sweep.
    (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.sweep_id" = "{sweep.id}"\n')
    flags = ["--exclude-path", "/healthz", "--exclude-method", "DELETE", "--max-examples", "10", "--seed", "0"]
    flags += ["--checks", "not_a_server_error,response_schema_conformance,content_type_conformance"]
    flags += ["--phases", "examples,fuzzing", "--suppress-health-check", "all", "--request-timeout", "120"]
    with Service(store.uri, "--ray-address", f"http://127.0.0.1:{free_port()}") as service:
        command = [BIN / "schemathesis", "run", f"{service.url}/openapi.json", *flags]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout[-6000:] + service.stderr[-3000:]
