"""Settings come from a TOML file, then ECHOWATCH_* variables, then command-line options."""

import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from echowatch.errors import InputError
from echowatch.settings.fields import problems
from echowatch.settings.service import Settings

_PREFIX = "ECHOWATCH_"
# `broker = "mqtt://..."` is short for the section's main field, as on the command line.
_MAIN_FIELDS = {"broker": "url", "http": "listen"}


def load_settings(config: Path | None = None, **options: Any) -> Settings:
    """Later sources win. Options that are None are skipped. All problems are reported at once."""
    path = config or os.environ.get(f"{_PREFIX}CONFIG")
    layers = [_read_file(Path(path))] if path else []
    layers += _read_environment()
    layers.append({name: value for name, value in options.items() if value is not None})
    return settings_from(*layers)


def settings_from(*layers: dict[str, Any]) -> Settings:
    merged: dict[str, Any] = {}
    for layer in layers:
        merged = _merge(merged, _expand(layer))
    try:
        return Settings.model_validate(merged)
    except ValidationError as error:
        raise InputError("\n  ".join(["the settings cannot be used:", *problems(error)])) from None


def _read_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, which TOML requires") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def _read_environment() -> list[dict[str, Any]]:
    """ECHOWATCH_A__B=x becomes {"a": {"b": "x"}}. An empty variable counts as unset."""
    layers = []
    for name, text in sorted(os.environ.items()):
        path = name.removeprefix(_PREFIX).lower().split("__")
        # ECHOWATCH_DATABASE_URL is reported as a mistake, not passed over for the default.
        ours = path[1:] or path[0].startswith(tuple(Settings.model_fields))
        if name.startswith(_PREFIX) and text and ours:
            layer: Any = text
            for key in reversed(path):
                layer = {key: layer}
            layers.append(layer)
    return layers


def _expand(layer: dict[str, Any]) -> dict[str, Any]:
    return layer | {
        section: {field: layer[section]}
        for section, field in _MAIN_FIELDS.items()
        if isinstance(layer.get(section), str)
    }


def _merge(beneath: Any, above: Any) -> Any:
    if isinstance(beneath, dict) and isinstance(above, dict):
        return beneath | {key: _merge(beneath.get(key), value) for key, value in above.items()}
    return above
