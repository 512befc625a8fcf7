"""segclust summary"""

from pathlib import Path

import click

from segclust.cli import options, run_text


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.groups
@options.by
@click.option("--force", is_flag=True, help="Replace files of these names that segclust did not write.")
@options.quiet
@options.verbose
def command(folder: Path, groups: Path | None, by: tuple[str, ...], force: bool) -> None:
    """Gather the reports in and below DIR into summary.csv, objects.csv and the page index.html there.

    \b
      segclust summary segclust_out/kfcm_s2_c3
      segclust summary segclust_out/auto_c2 --groups layout.csv --by treatment
    """
    from segclust.batch.gathering import gather
    from segclust.batch.grouping import settle_grouping

    gathered = gather(folder, force=force, grouping=settle_grouping(folder, groups, by, force))
    run_text.show_summary(gathered)
    if gathered.unusable:
        raise click.exceptions.Exit(1)
