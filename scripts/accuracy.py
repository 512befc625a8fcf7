"""Measure the accuracy tables of the docs, and print them. Needs `pip install ".[peers]"`.

    python scripts/accuracy.py noise small count            generated images
    python scripts/accuracy.py real objects --data DIR      public sets, which may not be redistributed

DIR holds these folders. Within one, the files of an image share their stem.

    field/SET/           images/, truth/ (classes from 1; 0 is not scored), and perhaps mask/ and objects/ (numbered)
    brainweb/            slices/images/, slices/truth/; volume/t1_2mm.nii.gz, volume/truth_2mm.nii.gz
    bsds500/             images/, truth/ (a TIFF page for each person)
    grabcut_scribbles/   images/, scribbles1/, scribbles2/ (1 on the object, 2 off it), truth/ (0, 128 unsure, 255)
    hyperspectral/SCENE/ cube.tif, truth.png
    texture_outex/       images/, truth.png
    paintings/           SCHOOL/ARTIST_TITLE.jpg
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

from scoring import count, levels, marked, noisy, real, schools, textures

TABLES = {
    "real": real.classes,
    "objects": real.objects,
    "photo": real.photographs,
    "noise": noisy.noise,
    "small": noisy.small_things,
    "strokes": marked.strokes,
    "deep": marked.deep,
    "outlines": marked.outlines,
    "scribbles": marked.scribbles,
    "points": marked.points,
    "textures": textures.table,
    "count": count.table,
    "levels": levels.table,
    "styles": schools.table,
}
GENERATED = {"noise", "small", "textures", "count"}  # without --data, these print the rows that need none


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--held-out", type=Path, metavar="DIR", help="real: the scores that fit_score.py left there")
    arguments = parser.parse_args()
    if not arguments.data and (needy := set(arguments.tables) - GENERATED):
        parser.error(f"{', '.join(sorted(needy))} needs --data")
    warnings.simplefilter("ignore")
    tables = TABLES | {"real": partial(real.classes, held_out=arguments.held_out)}
    for name in arguments.tables:
        for row in tables[name](arguments.data):
            print("|", " | ".join(map(cell, row)), "|", flush=True)
        print()


def cell(value):
    return f"{value:.{1 if value >= 3 else 2}f}" if isinstance(value, float) else str(value)


if __name__ == "__main__":
    main()
