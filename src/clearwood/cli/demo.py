"""`clearwood demo`: a tour that needs no download."""

from pathlib import Path
from typing import Annotated

import typer

from clearwood._text import shell_word
from clearwood.cli.fit import warn, write_outputs
from clearwood.cli.terminal import working
from clearwood.errors import ParameterError

_APP_USERS = """\
1. A tree to check on paper

Which of 14 users of an app stay active (活跃: 是 is yes, 否 is no)? The columns are where the
account came from (账号来源), gender (性别), an avatar of their own (自定义头像), and following on
Weibo (关注微博). ID3 splits on the column that leaves the least entropy:

{gains}

It does the same in each branch, until every leaf has one class:

{tree}

2. From a file to a tested tree

These customers are generated. On a monthly contract, they leave if the charge is above 70 or they
have fewer than 6 months behind them. On a longer one, they leave after 4 support calls. One answer
in twenty is flipped. Does the tree find those rules?

$ clearwood fit {file} --target churn --out {model}
"""

_NEXT = """
Open {report} in a browser. Then try:

  clearwood explain {model} {file} --node 0
  clearwood explain {model} {file} --row 7
  clearwood predict {model} {file}
  clearwood fit {file} --target churn --model best"""


def demo(
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where the table, model and report go.")
    ] = Path("clearwood-demo"),
) -> None:
    """Take a short tour: a textbook tree, then a customer table with a report."""
    out.mkdir(parents=True, exist_ok=True)
    paths = {"file": out / "customers.csv", "model": out / "churn.cw", "report": out / "churn.html"}
    names = {role: shell_word(str(path)) for role, path in paths.items()}
    with working("Growing a tree") as progress:
        from clearwood import ID3Classifier, datasets, explain, export, train
        from clearwood._files import write_atomically
        from clearwood.workflow.summary import as_text

        customers = datasets.make_customers().write_csv().encode()
        if paths["file"].exists() and paths["file"].read_bytes() != customers:
            raise ParameterError(
                f"{paths['file']} is not the demo's own table. Choose another folder with --out."
            )
        users = datasets.load_app_users()
        X, y = users.drop("活跃"), users["活跃"]
        tree = ID3Classifier().fit(X, y)
        gains = explain.split(tree, X, y)

        write_atomically(paths["file"], customers)
        result = train(paths["file"], "churn", progress=progress)
        write_outputs(result, paths["model"], paths["report"])
    print(_APP_USERS.format(gains=gains, tree=export.to_text(tree), **names))
    print(as_text(result), flush=True)
    warn(result)
    print(_NEXT.format(**names))
