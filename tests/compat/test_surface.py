"""A program written against a release keeps working: names, signatures, attributes, flags, statuses and keys."""

import json
from importlib import import_module
from pathlib import Path

import pytest
from compat import surface

RELEASES = {path.stem: json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("*.json"))}
for_each_release = pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)

# Defaults that became None, which stands for the old value.
UNSET = {("embed", "gap")}


def assert_takes_the_same_calls(name, old, new):
    def positional(parameters):
        return [part for part, kind, _ in parameters if "POSITIONAL" in kind]

    now = {part: (kind, default) for part, kind, default in new}
    assert positional(new)[: len(positional(old))] == positional(old), name
    for part, kind, default in old:
        its_kind, its_default = now.pop(part)
        assert its_kind in (kind, "POSITIONAL_OR_KEYWORD"), (name, part)
        assert default in (None, its_default) or ((name, part) in UNSET and its_default == "None"), (name, part)
    assert all(default is not None or kind.startswith("VAR") for kind, default in now.values()), name


@for_each_release
def test_public_names_take_the_same_calls(release):
    now = surface.public_names()
    for name, old in release["names"].items():
        assert set(old.get("bases", ())) <= set(now[name].get("bases", ())), name
        assert_takes_the_same_calls(name, old.get("parameters", ()), now[name].get("parameters", ()))


@for_each_release
def test_results_keep_their_attributes(release):
    now = surface.attributes()
    assert not release["attributes"].keys() - now.keys()
    for path, old in release["attributes"].items():
        assert_takes_the_same_calls(path, old or (), now[path] or ())


@for_each_release
def test_commands_keep_their_flags(release):
    now = surface.flags()
    for command, old in release["flags"].items():
        for flag, was in old.items():  # what was required may have become optional
            assert now[command].get(flag) in (was, was | {"required": False}), (command, flag)
        assert not any(now[command][flag]["required"] for flag in now[command].keys() - old.keys()), command


@pytest.mark.slow
@for_each_release
def test_commands_keep_their_statuses_keys_and_files(release, tmp_path):
    now = surface.outcomes(tmp_path)
    for command, old in release["commands"].items():
        assert now[command]["status"] == old["status"], command
        assert not set(old["keys"]) - set(now[command]["keys"]), command


def test_packages_and_the_functions_that_the_manual_named_stay():
    packages = "cli cli.commands formats gpu proof proof.audit questions questions.audit report solvers solvers.margin"
    assert all(import_module(f"certify.{name}").__path__ for name in (*packages.split(), "vectors"))
    for module, name, taken in (
        ("formats", "read", ["source", "options"]),
        ("proof.certificate", "confirm", ["evidence", "claims", "record"]),
    ):
        function = getattr(import_module(f"certify.{module}"), name)
        assert [part for part, _, _ in surface.parameters(function)] == taken
