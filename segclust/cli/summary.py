"""segclust summary"""

from pathlib import Path

import click

from segclust.cli import options, run_text


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace files of these names that segclust did not write.")
@options.quiet
@options.verbose
def command(folder: Path, force: bool) -> None:
    """Gather the reports in and below DIR into summary.csv, objects.csv and the page index.html there.

    \b
      segclust summary segclust_out/kfcm_s2_c3
    """
    from segclust.batch.gathering import gather

    run_text.show_summary(gathered := gather(folder, force=force))
    if gathered.unusable:
        raise click.exceptions.Exit(1)
