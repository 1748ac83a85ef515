"""One job that recalls the kept answers, and one for each other method, case and shard of genes."""


checkpoint recall:
    localrule: True
    input:
        adapters=sorted({run.method.adapter.path for run in PLAN.peer_runs}),
        cases=sorted({file for run in PLAN.peer_runs for file in case_files(PLAN.data_folder(run.case))}),
    output:
        records=PLAN.recalled,
        paths=OUT / "recalled-paths.json",
    params:
        code=code("keeping", *bridge("Python"), *bridge("R")),
        design=lambda wildcards: DESIGN,
        kept=KEPT,
    log:
        OUT / "logs" / "recall.log",
    conda:
        CONDA["Python"]
    shell:
        step("keeping.recall_all --design {params.design:q} --records {output.records:q} --paths {output.paths:q}")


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
