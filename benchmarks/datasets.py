"""Times load_cases against csv.DictReader on one CSV file: python benchmarks/datasets.py [ROWS]

The target is under twice DictReader's time, plus a fixed start, which is timed on one row.
"""

import csv
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from niceeval import load_cases


def write_cases(path: Path, rows: int) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "question", "expected_answer", "topic", "difficulty"])
        for n in range(rows):
            writer.writerow([f"{n:06}", f'What is {n} plus {n}, in "euros"?', f"{2 * n} €", "sums", n % 5])
    return path


def dict_reader(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def seconds(read: Callable[[Path], object], path: Path) -> float:
    start = time.process_time()
    read(path)
    return time.process_time() - start


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        start = seconds(load_cases, write_cases(Path(folder, "one.csv"), 1))
        path = write_cases(Path(folder, "cases.csv"), rows)
        if load_cases(path) != dict_reader(path):
            sys.exit("The two readers disagree.")
        pairs = [(seconds(load_cases, path), seconds(dict_reader, path)) for _ in range(7)]
    ours, theirs = map(min, zip(*pairs, strict=True))
    print(f"{rows:,} rows, CPU time, best of 7")
    print(f"  csv.DictReader  {theirs:.3f} s")
    print(f"  load_cases      {ours:.3f} s ({ours / theirs:.2f}x), plus {start:.3f} s on first use")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
