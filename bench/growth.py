"""How time, memory and state grow with ten times the records, and over thirty nights."""

import tempfile
from pathlib import Path
from statistics import median

import table
from feeds.large import Block, blocks_for, write_sap_night
from feeds.sap import Sap
from trial import FIRST_NIGHT, PEAK_MB, Lap, Night, Trial, scaled

TENTHS = {"sap": 45_000, "crm": 500_000, "pim": 200_000}
GOAL = 12  # how many times as long ten times the records may take
NIGHTS = 30


def first_night(block: Block, times: int, shuffled: bool) -> Lap:
    with tempfile.TemporaryDirectory() as feed, Trial(block.kind) as trial:
        block.write(Path(feed), times, shuffled)
        return trial.bydawn(Night(Path(feed), block.rows * times))


def tenfold(kind: str, scale: float, seed: int) -> bool:
    block, times = blocks_for(kind, scaled(TENTHS[kind], scale), seed, FIRST_NIGHT)
    size, all_met = len(block.records) * times, True
    for keys, shuffled in (("in order", False), ("random", True)):
        small, large = (first_night(block, n, shuffled) for n in (times, times * 10))
        ratio = large.seconds / small.seconds
        met = ratio <= GOAL and max(small.peak_mb, large.peak_mb) <= PEAK_MB
        table.row(
            kind,
            keys,
            f"{size:,} / {size * 10:,}",
            " / ".join(table.seconds(lap.seconds) for lap in (small, large)),
            f"{ratio:.1f}x",
            " / ".join(table.megabytes(lap.peak_mb) for lap in (small, large)),
            " / ".join(table.megabytes(lap.state_mb) for lap in (small, large)),
            f"{GOAL}x, {PEAK_MB} MB: {table.verdict(met)}",
        )
        all_met &= met
    return all_met


def month(scale: float, seed: int) -> None:
    """Gives no verdict: two nights of equal work differ by noise, which the medians show."""
    block, times = blocks_for("sap", scaled(Sap.SIZE, scale), seed, FIRST_NIGHT)
    table.header("SAP night", "Time", "Peak memory", "State")
    seconds = []
    with Trial("sap") as trial:
        for number in range(1, NIGHTS + 1):
            with tempfile.TemporaryDirectory() as feed:
                write_sap_night(Path(feed), block, times, number)
                lap = trial.bydawn(Night(Path(feed), block.rows * times, number))
            seconds.append(lap.seconds)
            if number in (1, 2, 10, 20, NIGHTS):
                sizes = map(table.megabytes, (lap.peak_mb, lap.state_mb))
                table.row(str(number), table.seconds(lap.seconds), *sizes)
    print(f"\nNight {NIGHTS} took {seconds[-1] / seconds[1]:.2f} times as long as night 2.")
    medians = median(seconds[-5:]) / median(seconds[1:6])
    print(f"The median of the last five took {medians:.2f} times that of nights 2 to 6.")


def run(parts: list[str], scale: float, seed: int) -> bool:
    kinds = [part for part in parts if part in TENTHS]
    if kinds:
        table.header("Feed", "Keys", "Records", "Time", "Ratio", "Peak memory", "State", "Goal")
    verdicts = [tenfold(kind, scale, seed) for kind in kinds]
    if "nights" in parts:
        month(scale, seed)
    return all(verdicts)
