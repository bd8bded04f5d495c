"""The dlt pipeline, and Arrow batches, which skip dlt's row-by-row normalizer."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"

import dlt
import pyarrow as pa

ARROW = {
    "text": pa.string(),
    "date": pa.date32(),
    "boolean": pa.bool_(),
    "bigint": pa.int64(),
    "decimal(18,2)": pa.decimal128(18, 2),
    "decimal(18,3)": pa.decimal128(18, 3),
}


def batches(
    records: Iterable[Any],
    convert: Callable[[Any], tuple[Any, ...]],
    columns: Mapping[str, str],
    key_of: Callable[[Any], object],
) -> Iterator[object]:
    schema = pa.schema([(name, ARROW[kind]) for name, kind in columns.items()])
    source = enumerate(records, 1)
    while True:
        rows, rejects = [], []
        for position, record in islice(source, 5000):
            try:
                rows.append(convert(record))
            except ValueError as error:
                rejects.append({"position": position, "key": key_of(record), "reason": str(error)})
        if not rows and not rejects:
            return
        if rows:
            yield pa.table(list(zip(*rows, strict=False)), schema=schema)
        yield dlt.mark.with_hints(
            rejects,
            dlt.mark.make_hints(
                table_name="rejects", write_disposition="replace", primary_key="position"
            ),
            create_table_variant=True,
        )


def exact(table: pa.Table) -> pa.Table:
    return table.cast(
        pa.schema(
            [f.with_type(pa.string()) if pa.types.is_decimal(f.type) else f for f in table.schema]
        )
    )


def load(data: Iterator[object], table: str, key: str, url: str) -> dlt.Pipeline:
    postgres = url.startswith("postgres")
    if not postgres:  # dlt stores decimals in SQLite as floats, so they are kept as text.
        data = (exact(item) if isinstance(item, pa.Table) else item for item in data)
    # Without create_primary_keys, the second merge into SQLite takes quadratic time.
    destination = (
        dlt.destinations.postgres(url)
        if postgres
        else dlt.destinations.sqlalchemy(f"sqlite:///{url}", create_primary_keys=True)
    )
    pipeline = dlt.pipeline(
        table, destination=destination, dataset_name="public" if postgres else "main"
    )
    # After a crash, run(data) would load the old package and ignore the new data.
    if pipeline.has_pending_data:
        pipeline.run()
    print(
        pipeline.run(
            dlt.resource(data, name=table, primary_key=key, write_disposition="merge"),
            loader_file_format="parquet",
        )
    )
    return pipeline
