"""What the store reads."""

import json
import re
import struct
import subprocess
import tomllib
from pathlib import Path, PurePath
from typing import Any

import pytest
import yaml

from supervised import ROOT, Addon

MANIFEST = yaml.safe_load((ROOT / "addon/config.yaml").read_text())


def git(*arguments: str) -> list[str]:
    return subprocess.check_output(["git", "-c", "safe.directory=*", *arguments], cwd=ROOT, text=True).splitlines()


def found(stem: str) -> list[str]:
    """As the store searches a clone."""
    files = map(PurePath, git("ls-files", "--cached", "--others", "--exclude-standard"))
    return [
        str(file)
        for file in files
        if file.match(f"{stem}.*")
        and file.suffix in (".yaml", ".yml", ".json")
        and not any(part.startswith(".") or part == "rootfs" for part in file.parts)
    ]


def test_the_store_finds_exactly_one_addon() -> None:
    assert found("config") == ["addon/config.yaml"]
    assert found("repository") == ["repository.yaml"]
    assert yaml.safe_load((ROOT / "repository.yaml").read_text())["name"]
    assert not [file for file in found("build") if file.startswith("addon/")]


def test_the_versions_agree() -> None:
    crate = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
    newest = re.findall(r"^## (.+)$", (ROOT / "addon/CHANGELOG.md").read_text(), re.MULTILINE)[0]
    assert MANIFEST["version"] == crate == newest


def test_the_image_is_named_in_one_place() -> None:
    assert git("grep", "--untracked", "-lF", MANIFEST["image"]) == ["addon/config.yaml"]


def test_it_asks_for_the_least_rights() -> None:
    # The Supervisor drops a misspelt key without a word, so this also catches those.
    listing = {"name", "slug", "version", "description", "image", "arch", "stage", "homeassistant", "options", "schema"}
    running = {"init", "timeout", "watchdog", "backup", "backup_pre", "backup_post", "backup_exclude"}
    panel = {"ingress", "ingress_port", "panel_icon", "panel_admin"}
    assert MANIFEST.keys() - listing - running - panel == {"homeassistant_api", "discovery", "services", "ports"}
    assert MANIFEST["services"] == ["mqtt:want"]
    assert list(MANIFEST["ports"]) == ["8765/tcp"]
    profile = (ROOT / "addon/apparmor.txt").read_text()
    assert len(re.findall(r"^profile ", profile, re.MULTILINE)) == 1


def test_every_option_is_translated_and_documented() -> None:
    def names(schema: dict[str, Any], texts: dict[str, Any]) -> None:
        assert texts.keys() == schema.keys()
        for key, rule in schema.items():
            assert texts[key]["name"]
            assert texts[key]["description"]
            if isinstance(rule, list) and isinstance(rule[0], dict):
                names(rule[0], texts[key]["fields"])

    languages = list((ROOT / "addon/translations").iterdir())
    assert "en.yaml" in [language.name for language in languages]
    for language in languages:
        texts = yaml.safe_load(language.read_text())
        names(MANIFEST["schema"], texts["configuration"])
        assert texts["network"].keys() == MANIFEST["ports"].keys()
    docs = (ROOT / "addon/DOCS.md").read_text()
    assert re.findall(r"^\| `(\w+)` \|", docs, re.MULTILINE) == list(MANIFEST["schema"])


@pytest.mark.parametrize(("name", "size"), [("icon.png", (128, 128)), ("logo.png", (250, 100))])
def test_the_pictures_have_the_sizes_that_the_store_wants(name: str, size: tuple[int, int]) -> None:
    assert struct.unpack(">II", (ROOT / "addon" / name).read_bytes()[16:24]) == size


def test_the_staged_addon_builds_an_image_of_the_binary_alone(supervisor: Addon) -> None:
    staged = yaml.safe_load((supervisor.work / "hearthgate/config.yaml").read_text())
    labels = json.loads((supervisor.work / "bundle/config.json").read_text())["annotations"]
    assert "image" not in staged
    assert (labels["io.hass.type"], labels["io.hass.version"]) == ("app", MANIFEST["version"])
    assert staged["arch"] == [labels["io.hass.arch"]]
    root = supervisor.work / "bundle/rootfs"
    assert [path.relative_to(root) for path in root.rglob("*") if not path.is_dir()] == [Path("hearthgate")]


def test_every_option_is_parsed(addon: Addon) -> None:
    for option in MANIFEST["schema"]:
        (addon.data / "trial.json").write_text(json.dumps({option: [["hunter2"]]}))
        ended = addon.act("exec", arguments=["/hearthgate", "--config", "/data/trial.json", "serve"])
        assert ended["exit_code"] == 2
        assert re.fullmatch(rf"hearthgate: /data/trial.json: option {option}\S*: .*expected.*\n", ended["output"])
        assert "hunter2" not in ended["output"]
