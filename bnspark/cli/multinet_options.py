"""The options that say how a multinet is trained."""

import click

from bnspark.cli.options import bundled, stacked
from bnspark.multinet.options import MEASURES, METHODS, STRUCTURES, MultinetOptions


class DictionarySize(click.ParamType):
    """A number of terms, or None for `all`."""

    name = "N|all"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> int | None:
        text = str(value).strip().lower()
        if text != "all" and not (text.isdecimal() and int(text)):
            self.fail(f"{value!r} is neither a number of terms, such as 5000, nor all.", param, ctx)
        return None if text == "all" else int(text)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name


# All but --structure and --dictionary-size, of which a command may take several.
method_options = stacked(
    click.option(
        "--method",
        type=click.Choice(METHODS),
        default=MultinetOptions.method,
        help="Learn weights on the trees' terms and edges, or use the paper's probability tables.",
    ),
    click.option(
        "--dependence",
        type=click.Choice(MEASURES),
        help="What a tree maximises.  [default: mutual-information, and dep-star for etc]",
    ),
    click.option(
        "--smoothing",
        default=MultinetOptions.smoothing,
        help="For the tables: documents imagined with, and without, each term in each category.",
    ),
    click.option(
        "--shrinkage",
        default=MultinetOptions.shrinkage,
        help="For the tables: documents imagined in which a term does not depend on its parent.",
    ),
)

multinet_options = bundled(
    "multinet_options",
    MultinetOptions,
    click.option(
        "--structure",
        type=click.Choice(STRUCTURES),
        help="How each category's tree is found.  [default: chow-liu, and etc for --method paper]",
    ),
    click.option(
        "--dictionary-size",
        type=DictionarySize(),
        default=MultinetOptions.dictionary_size,
        help="Keep this many terms, those with the greatest information gain.",
    ),
    method_options,
    click.option(
        "--calibrate/--no-calibrate",
        default=MultinetOptions.calibrate,
        help="Fit the probabilities to held-out documents. Bayes' rule alone is far too sure of itself.",
    ),
)
