"""The workflow itself is where the Snakemake workflow catalog looks for it."""


include: "workflow/Snakefile"


rule benchmark:
    default_target: True  # that of an included file does not count
    input:
        rules.all.input,
