"""The workflow itself is where the Snakemake workflow catalog looks for it."""


include: "workflow/Snakefile"
