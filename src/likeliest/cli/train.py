"""`likeliest train`: learn a classifier from a table, and save it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from likeliest.cli import options as o
from likeliest.cli.terminal import progress, say
from likeliest.wording import counted

if TYPE_CHECKING:
    from likeliest.io.tables import Dialect

EXAMPLE = "Example: likeliest train loans.csv --target outcome --output loans.model"


@o.reads_tables
def train(
    dialect: "Dialect",
    file: o.File,
    target: o.Target,
    output: Annotated[Path, o.option("MODEL", "Where to save the classifier.")],
    model: o.Classifier = "auto",
    weights: o.Weights = None,
    text: o.Text = None,
    prior: o.Priors = None,
    ignore: o.Ignore = None,
    categorical: o.Categorical = None,
    numeric: o.Numeric = None,
    as_json: o.Json = False,
    scheduler: o.Scheduler = None,
) -> None:
    """Learn a classifier from a table, and save it."""
    from likeliest.cli.output import print_json
    from likeliest.cli.training_job import TrainingJob
    from likeliest.io.models import save
    from likeliest.io.tables import TableFile

    o.check_outputs([file], output)
    table = TableFile(file, dialect, [target], say)
    job = TrainingJob.of(table, target, model, weights, text, prior, ignore, categorical, numeric)
    with job.rows(scheduler) as rows, progress("Training"):
        classes = job.classes(rows)
        save(job.learn(rows, classes), output)
        count = rows.rows
    features = [name for name in job.columns if name not in (job.target, job.weights)]
    if as_json:
        print_json({"rows": count, "classes": classes, "features": features, "output": str(output)})
    else:
        learnt = f"{counted(len(classes), 'class', 'classes')} from {counted(count, 'row')}"
        say(f"Learnt {learnt} and {counted(len(features), 'column')}; saved as {output}.")
