"""Table cells that hold a figure against its target, and the command line of a benchmark."""

import argparse
import sys

import baselines

missed = []


def judged(text, met, target):
    if not met:
        missed.append(text)
    return text if met else f"**{text}, misses {target}**"


def at_least(value, target):
    return judged(f"{value:.2f}", target is None or value >= target, target)


def at_most(value, target):
    return judged(f"{value:,}", value <= target, f"{target:,.0f}")


def run_sections(description, sections):
    """Calls each chosen function with the models' folder, and exits 1 if a target was missed."""
    parser = argparse.ArgumentParser(description=description.partition("\n")[0])
    parser.add_argument("sections", nargs="*", metavar="|".join(sections))
    baselines.add_models_option(parser)
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"unknown section {unknown.pop()}")
    for section in arguments.sections or sections:
        sections[section](arguments.models)
    sys.exit(bool(missed))
