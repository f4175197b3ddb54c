"""Checks the Compose and Kubernetes files against their schemas, which come with packages."""

import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import jsonschema
import kubernetes_validate
import yaml
from dask.utils import parse_bytes

HERE = Path(__file__).parent
JOB_DEFINITION = (
    "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds/daskjob.yaml"
)


def strict(schema: object) -> object:
    """Kubernetes drops a misspelt field in silence; here it is an error."""
    if not isinstance(schema, dict):
        return schema
    closed = {"additionalProperties": False} if "properties" in schema else {}
    return closed | {key: strict(value) for key, value in schema.items()}


def check_job(spec: dict) -> None:
    """What the schema lets through, and the operator or Dask then gets wrong."""
    assert spec["job"]["spec"]["restartPolicy"] == "Never", "a failed job would keep its cluster"
    cluster = spec["cluster"]["spec"]
    for role in ("scheduler", "worker"):  # these become Deployments
        assert cluster[role]["spec"].get("restartPolicy", "Always") == "Always"
    [worker] = cluster["worker"]["spec"]["containers"]
    own = parse_bytes(worker["args"][worker["args"].index("--memory-limit") + 1])
    assert 2e9 <= own < parse_bytes(worker["resources"]["limits"]["memory"] + "B")


def main() -> None:
    compose = ["--builtin-schema", "vendor.compose-spec", HERE / "compose/compose.yaml"]
    subprocess.run([sys.executable, "-m", "check_jsonschema", *compose], check=True)

    version = kubernetes_validate.latest_version()
    for resource in yaml.safe_load_all((HERE / "kubernetes/namespace.yaml").read_text()):
        kubernetes_validate.validate(resource, version, strict=True)

    definition = Path(distribution("dask-kubernetes").locate_file(JOB_DEFINITION)).read_text()
    schema = yaml.safe_load(definition)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    job = yaml.safe_load((HERE / "kubernetes/job.yaml").read_text())
    jsonschema.validate(
        job["spec"], strict(schema["properties"]["spec"]), jsonschema.Draft4Validator
    )
    check_job(job["spec"])
    print("Passed: the Compose and Kubernetes files match their schemas.")


if __name__ == "__main__":
    main()
