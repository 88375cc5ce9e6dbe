"""The `gna` command, and what an application needs to add commands of its own.

docs/applications.md shows how.
"""

from gna.cli.commands import Commands, Report
from gna.cli.fit_command import (
    add_fix_option,
    beside_published,
    fit_report,
    fixed_values,
    run_fit,
)
from gna.cli.model_options import Recipe
from gna.cli.options import add_plot_option, assignment, output_of, output_path
from gna.cli.running import main

__all__ = [
    "Commands",
    "Recipe",
    "Report",
    "add_fix_option",
    "add_plot_option",
    "assignment",
    "beside_published",
    "fit_report",
    "fixed_values",
    "main",
    "output_of",
    "output_path",
    "run_fit",
]
