"""One job for each method, case and shard of genes."""


rule run_method:
    input:
        adapter=lambda wc: PLAN.methods[wc.method].adapter.path,
        counts=f"{CASE}/counts.h5ad",
        facts=f"{CASE}/case.json",
        genes=f"{CASE}/genes.tsv",
        time=f"{CASE}/pseudotime.tsv",
        subsamples=subsamples_of,
    output:
        record=OUT / "runs/{method}/{scenario}/{size}-{replicate}/shard-{shard}-of-{n}.json",
    params:
        code=method_code,
        task=lambda wc: as_json(PLAN.task(run_of(wc))),
        kept=lambda wc: kept_for(PLAN.task(run_of(wc)).can_run),
        # Snakemake does not track a parameter that derives from resources.
        limits=run_limits,
    threads: lambda wc: run_of(wc).method.entry.threads
    resources:
        mem_mb=run_cost("mem_mb"),
        runtime=run_cost("runtime"),
    log:
        OUT / "logs/runs/{method}/{scenario}/{size}-{replicate}/shard-{shard}-of-{n}.log",
    conda:
        conda_environment
    shell:
        # The job's environment is the method's alone, so the runner uses Snakemake's Python.
        step(
            "runner.shard.run --task {params.task:q} --shard {wildcards.shard} --n-shards {wildcards.n}"
            " --threads {threads} --limits {params.limits:q} --record {output.record:q}",
            python=sys.executable,
        )
