"""`clearwood cluster`: the groups among a file's rows."""

from pathlib import Path
from typing import Annotated

import typer

from clearwood.cli.options import Drop, Keep, Seed, TableFile, TableOptions, reads_table
from clearwood.cli.outputs import check_outputs, check_table_output
from clearwood.cli.terminal import say, working


@reads_table
def cluster(
    file: TableFile,
    reading: TableOptions,
    clusters: Annotated[
        int | None, typer.Option(metavar="K", help="How many. By default, the best of 2 to 10.")
    ] = None,
    drop: Drop = None,
    keep: Keep = None,
    seed: Seed = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write each row with its cluster.")
    ] = None,
) -> None:
    """Find groups of similar rows, and say what sets each apart."""
    from clearwood._files import write_atomically
    from clearwood._spreadsheet import to_csv
    from clearwood.table import read_table
    from clearwood.workflow.cluster import cluster as cluster_table
    from clearwood.workflow.cluster import with_clusters

    check_table_output(out)
    check_outputs({"--out": out}, [file])
    with working("Clustering"):
        table = read_table(file, **reading)
        clustering = cluster_table(table, clusters, drop=drop or (), keep=keep or (), seed=seed)
        content = out and to_csv(with_clusters(table, clustering), out.name)
    for note in clustering.notes:
        say(f"Warning: {note.message}")
    print(clustering)
    if out and content:
        write_atomically(out, content)
        say(f"Wrote each row with its cluster to {out}.")
