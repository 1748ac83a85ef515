"""Benchmark tests of differential expression along pseudotime. See docs/benchmark.md."""

from snakemake.utils import min_version

min_version("9.0")

# A config that the user names stands alone: Snakemake would merge this one into it.
if not workflow.overwrite_configfiles:

    configfile: Path(workflow.basedir, "config", "config.yaml")


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/methods.smk"
include: "workflow/rules/report.smk"


onstart:
    start_checks()


rule all:
    default_target: True
    input:
        RECORDS,  # asked for by name, so that a deleted record is made again
        rules.report.output,
