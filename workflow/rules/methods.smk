"""One job for each method, case and shard of genes."""


rule run_method:
    input:
        run_inputs,
    output:
        OUT / "runs/{method}/{scenario}/{size}-{replicate}/shard-{shard}-of-{n}.json",
    params:
        step=run_step,
        # Snakemake does not track a parameter that derives from resources.
        limits=run_limits,
    threads: lambda wildcards: run_of(wildcards).method.entry["threads"]
    resources:
        mem_mb=run_cost("mem_mb"),
        runtime=run_cost("runtime"),
    log:
        OUT / "logs/runs/{method}/{scenario}/{size}-{replicate}/shard-{shard}-of-{n}.log",
    conda:
        CONDA
    shell:
        f"{STEP} {{params.limits:q}}"
