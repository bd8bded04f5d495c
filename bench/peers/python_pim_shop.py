"""python_pim_shop.py DIR TARGET [AS_OF]: the PIM business rules, against a copy of shop.db."""

import sys
from collections import Counter
from datetime import date
from typing import Any

from read_pim import COLUMNS, convert, records
from target import Target

SPECS, COPY = list(COLUMNS)[4:18], list(COLUMNS)[18:]
REJECTS = {"position": "integer", "pim_id": "text", "locale": "text", "reason": "text"}

db = Target(sys.argv[2])
as_of = date.fromisoformat(sys.argv[3]) if sys.argv[3:] else date.today()
inactive = dict(db.execute("SELECT pim_id, is_inactive FROM items"))
counts: Counter[str] = Counter()
due: dict[tuple[Any, ...], tuple[Any, ...]] = {}
rejects, valid = [], []
for position, record in enumerate(records(sys.argv[1]), 1):
    try:
        if record["pim_id"] not in inactive:
            raise ValueError("no such item")
        if inactive[record["pim_id"]]:
            counts["skipped"] += 1
        else:
            valid.append(convert(record))
    except ValueError as error:
        rejects.append((position, record["pim_id"], record["locale"], str(error)))
# Without its specifications, none of an item's copy is applied.
specified = {row[0] for row in valid if row[1] == "en-US" and row[2] <= as_of}
for row in sorted(valid, key=lambda row: row[2]):
    if row[2] > as_of:
        counts["pending"] += 1
    elif row[0] not in specified:
        counts["held"] += 1
    else:
        counts["skipped"] += row[:2] in due
        due[row[:2]] = row
db.create("rejects", REJECTS, ["position"])
db.execute("DELETE FROM rejects")
db.upsert("rejects", REJECTS, ["position"], rejects)
db.upsert(
    "item_copy",
    ["pim_id", "locale", *COPY],
    ["pim_id", "locale"],
    [row[:2] + row[18:] for row in due.values()],
)
update = f"UPDATE items SET {', '.join(f'{name} = ?' for name in SPECS)} WHERE pim_id = ?"
for row in due.values():
    if row[1] == "en-US":
        db.execute(update, *row[4:18], row[0])
db.commit()
print(dict(counts, invalid=len(rejects), written=len(due)))
