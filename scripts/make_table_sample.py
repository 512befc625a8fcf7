"""Generate sample_images/measurements.csv: made-up grains of three kinds, in columns of unlike units."""

import csv
from pathlib import Path

import numpy as np

PATH = Path(__file__).resolve().parents[1] / "sample_images" / "measurements.csv"
# How many there are, and their usual diameter (um), elongation and grey level.
KINDS = [(60, 14, 1.2, 70), (45, 30, 1.3, 150), (30, 19, 3.0, 200)]


def grains(generator):
    for count, *usual in KINDS:
        for diameter, elongation, grey in usual * np.exp(generator.normal(0, [0.1, 0.08, 0.05], (count, 3))):
            length, width = diameter * elongation**0.5, diameter / elongation**0.5
            perimeter = np.pi * np.sqrt((length**2 + width**2) / 2) * generator.uniform(1, 1.06)
            yield np.pi * diameter**2 / 4, perimeter, elongation, grey, grey * generator.uniform(1.1, 1.3)


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    with PATH.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["grain", "area", "perimeter", "elongation", "mean", "peak"])
        for number, row in enumerate(generator.permutation(list(grains(generator))), 1):
            writer.writerow([f"G{number:03}", *(f"{value:.2f}" for value in row)])
