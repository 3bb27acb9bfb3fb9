"""Find probes: in the user's files, the built-in library and installed packs."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from argus.attacks.axes import load_axes
from argus.attacks.composing import Recipe
from argus.attacks.probe import LibraryProbe, Probe
from argus.attacks.probe_files import read_probes
from argus.attacks.suites import for_named_rules, for_one_tool, sample
from argus.core.attack_classes import ATTACK_CLASSES, remediation_for
from argus.core.errors import ConfigError, suggest
from argus.core.files import CONFIG_SUFFIXES, TABLE_SUFFIXES, content_root
from argus.core.frameworks import FRAMEWORKS, entries_of
from argus.core.redaction import Redactor
from argus.core.retired import why_gone
from argus.core.target import Capabilities

PACK_GROUP = "argus.probe_packs"


class Selection(NamedTuple):
    probes: tuple[Probe, ...]

    @property
    def has_built_in(self) -> bool:
        return any(probe.in_library for probe in self.probes)

    def suited_to(self, target: Capabilities) -> "Selection":
        """Without the library's probes for other kinds of target, unless those are all it has."""
        fit = [p for p in self.probes if not p.in_library or p.attack().carrier.suits(target)]
        return Selection(tuple(fit)) if fit else self

    def left_out(self) -> dict[str, dict[str, int]]:
        """How many more probes the library has for each entry. Empty if none of it is in use."""
        if not self.has_built_in:
            return {}
        chosen = {probe.id for probe in self.probes}
        rest = coverage(probe for probe in library() if probe.id not in chosen)
        return {name: {i: count for i, count in ids.items() if count} for name, ids in rest.items()}


def select_probes(selectors: Sequence[str]) -> Selection:
    """Each selector is a file, a folder, a probe id or glob, an attack class or a suite."""
    chosen = (found for selector in selectors or ["default"] for found in _select(selector))
    return Selection(_distinct(chosen))


def suites_of(probe: Probe) -> list[str]:
    """The suites that a probe names, and those that follow from its class and mappings."""
    derived = {
        "owasp-llm": bool(probe.mappings.get("owasp_llm")),
        "owasp-agentic": bool(probe.mappings.get("owasp_agentic")),
        "mcp": any(name.startswith("mcp-") for name in probe.attack_class),
        "all": True,
    }
    return list(dict.fromkeys([*probe.suites, *(name for name, has in derived.items() if has)]))


@cache
def library() -> tuple[Probe, ...]:
    folders = [content_root() / "probes", *_pack_paths()]
    written = (found for folder in folders for found in _read(folder, LibraryProbe))
    return _distinct([*written, *((probe, "the library") for probe in sample())])


def named_probes(name: str) -> list[Probe]:
    """The library's probes with this id or glob, attack class or suite."""
    named = [p for p in library() if name in p.attack_class or fnmatchcase(p.id, name)]
    suite = sorted((p for p in library() if name in suites_of(p)), key=_likeliest_first)
    return [*suite, *named] or [*for_one_tool(name), *for_named_rules(name)]


def describe_probe(probe: Probe) -> Any:
    """As `list-probes --json` and the server's API show it."""
    remediation, actions = remediation_for(probe.attack_class)
    fields = probe.model_dump(mode="json", exclude_none=True) | {
        "suites": suites_of(probe),
        "remediation": remediation,
        "remediation_actions": actions,
    }
    if not probe.sessions:
        attacks = map(probe.attack, range(probe.variants))
        fields["prompts"] = [step.inline for attack in attacks for step in attack.task.steps]
    return Redactor(probe.goal.real_secrets).data(fields)


def coverage(probes: Iterable[Probe]) -> dict[str, dict[str, int]]:
    """How many probes count for each entry, by framework. A gap has 0."""
    counted = {framework: dict.fromkeys(ids, 0) for framework, ids in FRAMEWORKS.items()}
    entries = Counter(entry for p in probes for entry in entries_of(p.mappings, p.attack_class))
    for (framework, name), count in entries.items():
        counted.setdefault(framework, {})[name] = count
    return counted


def _likeliest_first(probe: Probe) -> tuple[bool, int]:
    """One of each class, and then by technique, since those are listed strongest first."""
    ranked = list(load_axes().techniques)
    name = probe.axes.technique if probe.axes else Recipe.named(probe.technique or "").technique
    return "quick" not in probe.suites, ranked.index(name) if name in ranked else len(ranked)


def _select(selector: str) -> list[tuple[Probe, str]]:
    path = Path(selector).expanduser() if selector.startswith("~/") else Path(selector)
    # os.path, because Path raises on a name that is too long to be a file's.
    exists = os.path.exists(path) and bool(selector)  # noqa: PTH110
    if exists and (path.suffix or os.sep in selector or not path.is_dir()):
        return _read(path, Probe)
    # A suite outranks a bare folder name: a project may well have a folder called "mcp".
    named = [(probe, "the library") for probe in named_probes(selector.strip())]
    if named or exists:
        return named or _read(path, Probe)
    if len(parts := [part.strip() for part in selector.split(",")]) > 1 and any(parts):
        return [found for part in filter(None, parts) for found in _select(part)]
    if path.suffix.lower() in (*CONFIG_SUFFIXES, *TABLE_SUFFIXES) or os.sep in selector:
        raise ConfigError(f"{selector}: no such file or folder. Check the path.")
    if gone := why_gone(selector.strip()):
        raise ConfigError(gone)
    names = {name for probe in library() for name in (probe.id, *suites_of(probe))}
    mend = suggest(selector, sorted(names | set(ATTACK_CLASSES)))
    raise ConfigError(
        f'"{selector}" selects no probe: it is no file, folder, probe id, attack class or suite. '
        + (mend or "See `argus-probe list-probes`.")
    )


def _read(path: Path, model: type[Probe]) -> list[tuple[Probe, str]]:
    if path.is_dir():
        files = [
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in CONFIG_SUFFIXES
            and file.is_file()
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        ]
        if not files:
            raise ConfigError(
                f"{path}: holds no .json or .yaml file. Put probe files in it, "
                "or name a data set by its own path."
            )
        return [found for file in files for found in _read(file, model)]
    return [(probe, str(path)) for probe in read_probes(path, model)]


def _distinct(found: Iterable[tuple[Probe, str]]) -> tuple[Probe, ...]:
    probes: dict[str, tuple[Probe, str]] = {}
    for probe, source in found:
        known, known_source = probes.setdefault(probe.id, (probe, source))
        if known is not probe and known.model_dump() != probe.model_dump():
            raise ConfigError(
                f'{source}: the id "{probe.id}" is also used in {known_source}. '
                "Give each probe its own."
            )
    return tuple(probe for probe, _ in probes.values())


def _pack_paths() -> list[Path]:
    """An entry point names a package that holds probe files, or a path, or returns a path."""
    from importlib.metadata import entry_points

    paths = []
    for entry in sorted(entry_points(group=PACK_GROUP), key=lambda entry: entry.name):
        try:
            pack = entry.load()
            pack = pack() if callable(pack) else pack
            paths.append(Path(next(iter(getattr(pack, "__path__", [pack])))))
        except Exception as error:
            raise ConfigError(
                f'The probe pack "{entry.name}" ({entry.value}) cannot be loaded: '
                f"{type(error).__name__}: {error}. Mend or uninstall it."
            ) from None
    return paths
