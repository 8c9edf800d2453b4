"""--config FILE.toml, which supplies any option of a command."""

import difflib
import tomllib
from typing import Any

import click


def load_config(ctx: click.Context, _: click.Parameter, path: str | None) -> None:
    """Keys at the top are for whichever command reads the file, and a table such as [index] for that one."""
    if path is None:
        return
    try:
        with open(path, encoding="utf-8-sig") as file:
            table = tomllib.loads(file.read())
    except UnicodeDecodeError as error:
        raise click.UsageError(f"{path} is not UTF-8, which TOML must be. Save it again as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise click.UsageError(f"{path} is not valid TOML: {error}.") from error
    contexts = [ctx]
    while contexts[0].parent:
        contexts.insert(0, contexts[0].parent)
    defaults: dict[str, Any] = {}
    section: list[str] = []
    for context, inner in zip(contexts, [*contexts[1:], None], strict=True):
        commands = context.command.list_commands(context) if isinstance(context.command, click.Group) else []
        place = f"{path}, [{'.'.join(section)}]" if section else path
        for key, value in table.items():
            if not isinstance(value, dict):
                defaults.update(_default(ctx, key, value, place))
            elif key not in commands:
                raise click.UsageError(f"{place}: [{key}] is not a command.{_hint(key, commands)}")
        section.append(str(inner and inner.info_name))
        table = table[section[-1]] if isinstance(table.get(section[-1]), dict) else {}
    ctx.default_map = defaults


def _default(ctx: click.Context, key: str, value: Any, place: str) -> dict[str, Any]:
    known = {
        name.removeprefix("--").replace("_", "-"): parameter
        for parameter in ctx.command.params
        for name in parameter.opts
        if parameter.expose_value and (name.startswith("--") or isinstance(parameter, click.Argument))
    }
    parameter = known.get(key.replace("_", "-"))
    if parameter is None:
        raise click.UsageError(
            f"{place}: `{ctx.command_path}` has no option {key!r}.{_hint(key, list(known))}"
        )
    several = parameter.multiple or parameter.nargs != 1
    if isinstance(value, list) and not several:
        raise click.UsageError(f"{place}: {key} takes one value, not a list.")
    # As text, a value meets the same checks as one that was typed: 2.5 is refused as a limit, not rounded.
    texts = [str(each) for each in (value if isinstance(value, list) else [value])]
    return {str(parameter.name): texts if several else texts[0]}


def _hint(key: str, known: list[str]) -> str:
    close = difflib.get_close_matches(key.lower(), known, 1)
    return f" Did you mean {close[0]}?" if close else f" There are: {', '.join(known)}." if known else ""
