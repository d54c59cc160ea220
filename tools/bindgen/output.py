"""Writes a run's modules to a folder, or checks that they are there already."""

import json
from collections.abc import Iterator
from pathlib import Path

from tools.bindgen.generate import RAW, Run
from tools.bindgen.report import compare

RECORD = "_headers.json"


def write(run: Run, folder: Path) -> None:
    files = {name: run.files(name) for name in run.targets}  # all of them first, so that an error changes nothing
    folder.mkdir(parents=True, exist_ok=True)
    record = _record(folder) if (folder / RECORD).exists() else {}
    for name in run.targets:
        _print(_moved_on(run, name, _record(folder)))
        _print(_changes(run, name, files[name], folder))
        for file, text in files[name].items():
            save(folder / file, text)
        record[name] = run.provenance(name)
        module = run.api.modules[name]
        left = f"; not bound, and listed at its end: {len({item.name for item in module.unbound})}"
        print(f"wrote {folder / name}.py: {len(module.declarations)} declarations{left if module.unbound else ''}")
    save(folder / RECORD, json.dumps(record, indent=2) + "\n")


def check(run: Run, folder: Path) -> bool:
    """Whether the folder holds what the headers give. A module whose pinned package has moved on cannot be judged."""
    record, passed = _record(folder), True
    for name in run.targets:
        files = run.files(name)
        moved_on = list(_moved_on(run, name, record))
        stale = [file for file, text in files.items() if _read(folder / file) != text.encode()]
        _print(moved_on)
        _print(_changes(run, name, files, folder))
        if stale and not moved_on:
            _print(f"{folder / file} is not what the generator writes" for file in stale)
            passed = False
        elif not moved_on:
            print(f"{folder / name}.py is up to date")
    return passed


def save(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if _read(path) != text.encode():
        path.write_bytes(text.encode())


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _record(folder: Path) -> dict[str, dict[str, dict[str, str | None]]]:
    return json.loads(_read(folder / RECORD) or _read(RAW / RECORD) or "{}")  # type: ignore[no-any-return]


def _print(lines: Iterator[str] | list[str]) -> None:
    for line in lines:
        print(line)


def _moved_on(run: Run, name: str, record: dict[str, dict[str, dict[str, str | None]]]) -> Iterator[str]:
    for header, now in run.provenance(name).items():
        was = record.get(name, {}).get(header)
        if was and now["version"] and was["package"] == now["package"] and was["sha256"] != now["sha256"]:
            yield (
                f"{now['package']} has moved on: {header} of {now['version']} is not the one of {was['version']} that "
                f"{name}.py was generated from. Run `python3 -m tools.bindgen` to follow it."
            )


def _changes(run: Run, name: str, files: dict[str, str], folder: Path) -> Iterator[str]:
    old = _read(folder / f"{name}.py") or (_read(RAW / f"{name}.py") if run.is_ours else b"")
    if old != files[f"{name}.py"].encode():
        yield from compare(name, old.decode("utf-8", "replace"), files[f"{name}.py"])
