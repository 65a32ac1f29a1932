"""`backtrail datasets` lists and deletes imports."""

from pathlib import Path
from typing import Annotated

import typer

from backtrail_cli.help import command_group
from backtrail_cli.options import DEFAULT_DATA, Data, Json, Neo4j
from backtrail_cli.output.terminal import print_json, say
from backtrail_graph.model.text import escape_controls
from backtrail_graph.store import Store
from backtrail_graph.stores import NoGraphError, open_existing_store

app = command_group("List and delete imports.", no_args_is_help=False)


@app.callback(invoke_without_command=True)
def _list_by_default(
    context: typer.Context, as_json: Json = False, data: Data = DEFAULT_DATA, neo4j: Neo4j = None
) -> None:
    if context.invoked_subcommand is None:
        list_datasets(as_json, data, neo4j)


@app.command("list")
def list_datasets(as_json: Json = False, data: Data = DEFAULT_DATA, neo4j: Neo4j = None) -> None:
    """List the imports, the latest first."""
    from backtrail_cli.output.labels import clock
    from backtrail_query.import_schemas import DatasetList, dataset_list

    try:
        with open_existing_store(data, neo4j) as store:
            listed = dataset_list(store)
    except NoGraphError as error:
        say(str(error))
        listed = DatasetList(datasets=[])
    if as_json:
        print_json(listed)
        return
    for dataset in listed.datasets:
        span = f"{clock(dataset.first)[:19]} to {clock(dataset.last)[:19]}"
        columns = dataset.name, ", ".join(dataset.hosts), ", ".join(dataset.formats), f"{dataset.flows:,} flows", span
        state = "" if dataset.complete else "  incomplete: it is still being imported, or must be imported again"
        print(escape_controls("  ".join(columns if dataset.hosts else columns[:1]) + state))


@app.command("files")
def list_files(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None,
    as_json: Json = False,
    data: Data = DEFAULT_DATA,
    neo4j: Neo4j = None,
) -> None:
    """List the files of one import or of all, each with its SHA-256."""
    from backtrail_query.sources import source_file_list

    with open_existing_store(data, neo4j) as store:
        listed = source_file_list(store, name and _dataset_called(store, name))
    if as_json:
        print_json(listed)
        return
    for file in listed.files:
        print(escape_controls(f"{file.sha256}  {file.path}  {', '.join(file.hosts)}  {', '.join(file.formats)}"))


@app.command("delete")
def delete(
    name: Annotated[str, typer.Argument(metavar="NAME")], data: Data = DEFAULT_DATA, neo4j: Neo4j = None
) -> None:
    """Delete an import, except for what another import also reported."""
    from backtrail_detect.review import review_spans
    from backtrail_ingest.logs.datasets import delete_dataset

    with open_existing_store(data, neo4j) as store:
        chosen = _dataset_called(store, name)
        delete_dataset(store, chosen, review_spans)
    say(f"Deleted {chosen}")


def _dataset_called(store: Store, name: str) -> str:
    """Returns a dataset's name. That is its file's whole path, which may be typed as it was for the import."""
    from backtrail_ingest.logs.datasets import datasets

    names, whole = {dataset.name for dataset in datasets(store)}, str(Path(name).absolute())
    return whole if name not in names and whole in names else name
