"""Tests what `make package` writes. Other tests deploy it, upgrade with it and install its
wheel."""

import os
import subprocess
import zipfile

import pytest
import yaml

from hookpost import __version__
from hookpost.local.template import ROOT, document
from tests.deploy.commands import PYTHON313, make_package, run
from tests.deploy.deployment import deployed_template


@pytest.fixture
def clone(checkout, tmp_path):
    run("git", "clone", "--quiet", checkout, tmp_path / "another folder")
    return tmp_path / "another folder"


def commit(clone):
    run("git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-am.", cwd=clone)


def test_it_has_a_template_the_zips_that_this_names_the_wheel_and_their_checksums(
    package, transformed
):
    places = [
        resource["Properties"]["Code" if "Function" in resource["Type"] else "Content"]
        for resource in transformed["Resources"].values()
        if resource["Type"] in ("AWS::Lambda::Function", "AWS::Lambda::LayerVersion")
    ]
    assert [place["S3Bucket"] for place in places] == [{"Ref": "ArtifactBucket"}] * 10
    zips = {place["S3Key"]["Fn::Sub"].removeprefix("${ArtifactPrefix}") for place in places}
    files = zips | {"template.json", f"hookpost-{__version__}-py3-none-any.whl"}
    assert (package.name, set(os.listdir(package))) == (
        f"hookpost-{__version__}",
        files | {"SHA256SUMS"},
    )
    checked = run("sha256sum", "--check", "SHA256SUMS", cwd=package).splitlines()
    assert set(checked) == {f"{name}: OK" for name in files}


def test_the_layer_has_bytecode_and_files_that_anyone_may_read(package):
    (layer,) = package.glob("core-*.zip")
    with zipfile.ZipFile(layer) as archive:
        assert "python/boto3/__pycache__/session.cpython-313.pyc" in archive.namelist()
        assert {entry.external_attr >> 16 & 0o777 for entry in archive.infolist()} == {0o644}


def test_the_template_needs_no_transform_and_fits_any_account_and_region(package, transformed):
    text = (package / "template.json").read_text(encoding="utf-8")
    assert [word for word in ("Serverless", "arn:aws:", "us-east-1") if word in text] == []
    assert len(text) < 1_000_000  # CloudFormation's limit for a template in S3
    added = {name: transformed["Parameters"][name] for name in ("ArtifactBucket", "ArtifactPrefix")}
    assert transformed["Parameters"] == added | document()["Parameters"]
    assert list(transformed["Outputs"]) == list(document()["Outputs"])
    assert transformed["Rules"] == document()["Rules"]


def test_it_has_the_resources_that_sam_deploy_makes(aws, stack, transformed):
    def types(template):
        # A layer's logical id ends in a hash of where its code is.
        return {
            "CoreLayer" if name.startswith("CoreLayer") else name: resource["Type"]
            for name, resource in template["Resources"].items()
        }

    assert types(transformed) == types(deployed_template(aws, "hookpost"))


def test_another_builder_gets_the_same_bytes(package, clone):
    (clone / "functions/sender/__pycache__").mkdir()
    (clone / "functions/sender/__pycache__/stale.pyc").touch()
    umask = os.umask(0o077)
    try:
        again = make_package(
            clone,
            os.path.relpath(PYTHON313, clone),
            TZ="Asia/Tokyo",
            AWS_DEFAULT_REGION="cn-north-1",
            SOURCE_DATE_EPOCH="1700000000",
            PYTHONHASHSEED="7",
            LC_ALL="C",
        )
    finally:
        os.umask(umask)
    assert (again / "SHA256SUMS").read_text() == (package / "SHA256SUMS").read_text()


def test_a_change_is_refused_until_it_is_committed_and_then_renames_only_its_zip(package, clone):
    with (clone / "functions/sender/sender_function.py").open("a") as source:
        source.write("# changed\n")
    with pytest.raises(AssertionError, match=r"First commit these changes:\s+M functions/sender"):
        make_package(clone)
    commit(clone)
    new = set(os.listdir(make_package(clone))) - set(os.listdir(package))
    assert [name.partition("-")[0] for name in new] == ["sender"]


def test_without_python_3_13_it_refuses_to_build_a_slower_layer(clone):
    with pytest.raises(AssertionError, match=r"Python 3\.13 must compile the layer"):
        make_package(clone, "no-such-python")


@pytest.mark.parametrize(
    ("tag", "release_exists", "command"),
    [
        (f"v{__version__}", False, "create"),
        (f"v{__version__}", True, "upload"),
        ("v9.9", True, None),
    ],
)
def test_the_workflow_attaches_it_to_the_release_of_its_own_tag(
    package, checkout, tmp_path, tag, release_exists, command
):
    """Run the workflow's last step, with a `gh` that only prints its arguments."""
    job = yaml.safe_load((ROOT / ".github/workflows/ci.yml").read_bytes())["jobs"]["release"]
    *_, build, attach = job["steps"]
    assert (job["needs"], build["run"]) == ("ci", "make package")
    gh = tmp_path / "gh"
    gh.write_text(f'#!/bin/sh\n[ "$2" = view ] && exit {int(not release_exists)}\necho "$@"\n')
    gh.chmod(0o755)
    ran = subprocess.run(
        ["bash", "-ec", attach["run"]],
        cwd=checkout,
        env={"GITHUB_REF_NAME": tag, "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=False,
    )
    if command is None:
        assert (ran.returncode, ran.stdout, "is not the version" in ran.stderr) == (1, "", True)
    else:
        words = ran.stdout.split()
        assert (ran.returncode, words[:3]) == (0, ["release", command, tag])
        assert {str(file.relative_to(checkout)) for file in package.iterdir()} <= set(words)
