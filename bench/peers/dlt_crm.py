"""dlt_crm.py DIR TARGET: merge on the id, with rejects."""

import sys

from dlt_target import batches, load
from read_crm import COLUMNS, convert, records

load(
    batches(records(sys.argv[1]), convert, COLUMNS, lambda r: r.get("id")),
    "opportunities",
    "id",
    sys.argv[2],
)
