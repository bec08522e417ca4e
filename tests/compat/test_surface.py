"""A program written against a release keeps working: names, signatures, attributes, flags, statuses and keys."""

import json
from pathlib import Path

import pytest
from compat import surface

import certify

RELEASES = {path.stem: json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("*.json"))}
for_each_release = pytest.mark.parametrize("release", RELEASES.values(), ids=RELEASES)
# These became "not given", so that a file can decide or a doubt be refused. Their old defaults are still accepted.
NOW_UNSET = {"similarity", "packed", "ignore_identical_ids"}


@pytest.fixture(scope="module")
def attributes():
    return surface.attributes({path for release in RELEASES.values() for path in release["attributes"]}.__contains__)


@pytest.fixture(scope="module")
def outcomes():
    return surface.outcomes()


def assert_takes_the_same_calls(name, old, new):
    def positional(parameters):
        return [part for part, kind, _ in parameters if "POSITIONAL" in kind]

    now = {part: (kind, default) for part, kind, default in new}
    assert positional(new)[: len(positional(old))] == positional(old), name
    for part, kind, default in old:
        its_kind, its_default = now.pop(part)
        assert its_kind in (kind, "POSITIONAL_OR_KEYWORD"), (name, part)
        assert default in (None, its_default) or (part in NOW_UNSET and its_default == "None"), (name, part)
    assert all(default is not None or kind.startswith("VAR") for kind, default in now.values()), name


@for_each_release
def test_public_names_take_the_same_calls(release):
    for name, bases in release["names"].items():
        assert set(bases) <= set(surface.bases(getattr(certify, name))), name
    for name, old in release["calls"].items():
        assert_takes_the_same_calls(name, old, surface.parameters(getattr(certify, name)))


@pytest.mark.slow
@for_each_release
def test_results_keep_their_attributes(release, attributes):
    assert not release["attributes"].keys() - attributes.keys()
    for path, old in release["attributes"].items():
        assert_takes_the_same_calls(path, old, attributes[path])


@for_each_release
def test_commands_keep_their_flags(release):
    now = surface.flags()
    for command, old in release["flags"].items():
        for flag, was in old.items():  # what was required may have become optional
            assert now[command].get(flag) in (was, was | {"required": False}), (command, flag)
        assert not any(now[command][flag]["required"] for flag in now[command].keys() - old.keys()), command


@pytest.mark.slow
@for_each_release
def test_commands_keep_their_statuses_keys_and_files(release, outcomes):
    for command, old in release["commands"].items():
        now = outcomes[command]
        assert now["status"] == old["status"], command
        assert not old["keys"].keys() - now["keys"].keys(), command
        for place, keys in old["keys"].items():
            assert not set(keys) - set(now["keys"][place]), (command, place)
