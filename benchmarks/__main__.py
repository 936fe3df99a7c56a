"""Run the benchmarks and print a table, or JSON. It exits with 1 if a target is missed."""

import argparse
import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict

from benchmarks import company
from benchmarks.rig import Figure, run_section

SECTIONS = (
    "bill",
    "cost",
    "footprint",
    "large_batches",
    "filtering",
    "isolation",
    "ordering",
    "polling",
    "growth",
    "incidents",
    "soak",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"some of {', '.join(SECTIONS)}; default all")
    parser.add_argument("--json", action="store_true")
    company.add_options(parser)
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    own_company = company.from_options(options)
    sections = options.sections or SECTIONS
    if own_company != company.Company() and "bill" not in sections:
        parser.error("the options for your own company go with the section bill")

    figures: list[Figure] = []
    # Each section runs in a new process, because a stack's AWS clients and settings are cached for
    # as long as the process lives.
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for section in sections:
            print(f"Measuring {section}…", file=sys.stderr)
            arguments = [own_company] if section == "bill" else []
            figures += pool.submit(run_section, section, *arguments).result()

    if options.json:
        print(json.dumps([asdict(figure) for figure in figures], indent=2, ensure_ascii=False))
    else:
        print("| Figure | Result | Target |\n|---|---|---|")
        for figure in figures:
            missed = " **missed**" if figure.met is False else ""
            print(f"| {figure.name} | {figure.shown} | {figure.target}{missed} |")
    sys.exit(any(figure.met is False for figure in figures))


if __name__ == "__main__":
    main()
