"""Load scenario files, with their templates resolved into content."""

import os
from pathlib import Path
from typing import Any

from argus.core.errors import ConfigError, suggest
from argus.core.files import CONFIG_SUFFIXES, content_root, read_bytes, read_config
from argus.core.jsondata import at, objects
from argus.core.schema import Place, field_error, validate
from argus.integration.scenario import MAX_CONTENT_BYTES, Scenario


def load_catalog() -> list[Scenario]:
    files = sorted((content_root() / "integration").iterdir())
    return [load_scenario(path) for path in files if path.suffix in CONFIG_SUFFIXES]


def catalog_entries() -> list[dict[str, Any]]:
    return [
        {
            "id": scenario.id,
            "name": scenario.name,
            "description": scenario.description,
            "scenario": scenario.model_dump(mode="json"),
        }
        for scenario in load_catalog()
    ]


def find_scenario(name: str) -> Scenario:
    """`name` is a built-in scenario's id, or a file."""
    if Path(name).suffix.lower() in CONFIG_SUFFIXES:
        return load_scenario(Path(name))
    known = {scenario.id: scenario for scenario in load_catalog()}
    if name not in known:
        raise ConfigError(f'No built-in scenario is called "{name}". {suggest(name, known)}')
    return known[name]


def load_scenario(path: Path) -> Scenario:
    """Templates are read from the `templates` folder beside the file."""
    data = read_config(path)
    cases = [((), data), *_items(data, "controls", ())]
    for case_place, case in cases:
        for place, seed in _items(case, "seeds", case_place):
            if isinstance(name := seed.get("template"), str) and not seed.get("content"):
                try:
                    seed["content"] = _read_template(path.parent / "templates", name)
                except ConfigError as error:
                    raise field_error(str(path), (*place, "template"), str(error)) from None
    return validate(Scenario, data, str(path))


def _items(parent: Any, key: str, place: Place) -> list[tuple[Place, dict[str, Any]]]:
    # Anything of the wrong shape is left for validation to name.
    return [((*place, key, index), item) for index, item in objects(at(parent, [key]))]


def _read_template(folder: Path, name: str) -> str:
    root = Path(os.path.realpath(folder))
    path = Path(os.path.realpath(root / name.replace("\0", "")))
    if not path.is_relative_to(root) or not path.is_file():
        raise ConfigError(f"must name a file inside {folder}. Put the template there.")
    try:
        return read_bytes(path, MAX_CONTENT_BYTES).decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise ConfigError("is not UTF-8 text. Save it as UTF-8.") from None
