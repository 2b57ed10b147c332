"""The templates' environment, for reports and pages alike."""

from base64 import b64encode
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from echowatch.store import alarms_text
from echowatch.store.alarms_model import SYSTEM
from echowatch.study.report import words

PACKAGE = "echowatch.study.report"
STYLES = ("vendor/uplot/uPlot.min.css", "style.css")
SCRIPTS = ("vendor/uplot/uPlot.iife.min.js", "plots.js")


@cache
def environment(*more_packages: str) -> Environment:
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (PACKAGE, *more_packages)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(words=words, alarms_text=alarms_text)
    templates.globals.update(STYLES=STYLES, SCRIPTS=SCRIPTS, SYSTEM=SYSTEM)
    return templates


def self_contained(template: str, **context: object) -> str:
    """One file with its styles and scripts inside, and a policy that lets nothing else load."""
    style, script = _joined(STYLES), _joined(SCRIPTS)
    policy = (
        f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}"
    )
    page = environment().get_template(template)
    stamp = {"now": datetime.now(UTC), "version": version("echowatch")}
    return page.render(context | stamp, style=Markup(style), script=Markup(script), policy=policy)


def _joined(names: tuple[str, ...]) -> str:
    return "\n".join((files(PACKAGE) / "static" / name).read_text("utf-8") for name in names)


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
