"""Counts with their truth, then pseudotime."""


rule fit:
    input:
        simulator=lambda wc: PLAN.simulators[wc.scenario].path,
        reference=reference_files,
    output:
        model=OUT / "models" / "{scenario}",
    params:
        code=simulator_code,
        settings=lambda wc: as_json(scenario_of(wc).settings),
        n_genes=lambda wc: scenario_of(wc).n_genes,
        seed=lambda wc: PLAN.seed(wc.scenario, "model"),
        reference=lambda wc: as_json(reference_folder(wc)),
    resources:
        mem_mb=lambda wildcards, attempt: 8000 * attempt,
        runtime=lambda wildcards, attempt: 240 * attempt,
    log:
        OUT / "logs" / "models" / "{scenario}.log",
    conda:
        CONDA["Python"]
    shell:
        step(
            "data.simulation.fit --simulator {input.simulator:q} --settings {params.settings:q}"
            " --reference {params.reference:q} --n-genes {params.n_genes} --seed {params.seed}"
            " --model {output.model:q}"
        )


rule simulate:
    input:
        simulator=lambda wc: PLAN.simulators[wc.scenario].path,
        reference=reference_files,
        model=lambda wc: model_of(wc) or [],
    output:
        counts=f"{CASE}/counts.h5ad",
        facts=f"{CASE}/case.json",
        genes=f"{CASE}/genes.tsv",
        truth=f"{CASE}/truth.tsv",
        given_time=f"{CASE}/given.tsv",
    wildcard_constraints:
        size=r"\d+",
    params:
        code=simulator_code,
        case=subpath(output.counts, parent=True),
        settings=lambda wc: as_json(scenario_of(wc).settings),
        n_genes=lambda wc: scenario_of(wc).n_genes,
        seed=lambda wc: PLAN.seed(case_of(wc).id, "counts"),
        reference=lambda wc: as_json(reference_folder(wc)),
        model=lambda wc: as_json(model_of(wc)),
    resources:
        mem_mb=data_cost("mem_mb"),
        runtime=data_cost("runtime"),
    log:
        f"{CASE_LOG}/simulate.log",
    conda:
        CONDA["Python"]
    shell:
        step(
            "data.simulation.simulate --simulator {input.simulator:q} --settings {params.settings:q}"
            " --reference {params.reference:q} --n-cells {wildcards.size} --n-genes {params.n_genes}"
            " --model {params.model:q} --seed {params.seed} --case {params.case:q}"
        )


rule download:
    localrule: True  # compute nodes often have no network
    output:
        OUT / "downloads" / "{key}",
    params:
        url=lambda wc: DOWNLOADS[wc.key].address(PLAN.config.mirror),
        checksum=lambda wc: DOWNLOADS[wc.key].checksum,
    log:
        OUT / "logs" / "downloads" / "{key}.log",
    conda:
        CONDA["Python"]
    shell:
        step("data.datasets.download --url {params.url:q} --checksum {params.checksum:q} --path {output:q}")


rule load:
    localrule: True
    input:
        loader=loader_of,
        files=lambda wc: downloaded(wc.scenario),
    output:
        OUT / "loaded" / "{scenario}.h5ad",
    params:
        code=lambda wc: code("data.datasets", loader_of(wc)),
        files=lambda wildcards, input: as_json(list(map(str, input.files))),
    log:
        OUT / "logs" / "loaded" / "{scenario}.log",
    conda:
        CONDA["Python"]
    shell:
        step("data.datasets.load --loader {input.loader:q} --files {params.files:q} --path {output:q}")


rule prepare:
    input:
        file=dataset_file,
    output:
        counts=f"{CASE}/counts.h5ad",
        facts=f"{CASE}/case.json",
        genes=f"{CASE}/genes.tsv",
        truth=f"{CASE}/truth.tsv",
        given_time=f"{CASE}/given.tsv",
    wildcard_constraints:
        size="all",
    params:
        code=code("data.datasets"),
        case=subpath(output.counts, parent=True),
        wanted=selection_of,
        seed=lambda wc: PLAN.seed(case_of(wc).id, "counts"),
    resources:
        # A compressed file can hold many times its size.
        mem_mb=lambda wildcards, input, attempt: int(attempt * (2000 + 15 * input.size_mb)),
        runtime=60,
    log:
        f"{CASE_LOG}/prepare.log",
    conda:
        CONDA["Python"]
    shell:
        step(
            "data.datasets.prepare --path {input.file:q} --wanted {params.wanted:q}"
            " --seed {params.seed} --case {params.case:q}"
        )


rule pseudotime:
    input:
        counts=f"{CASE}/counts.h5ad",
        given_time=f"{CASE}/given.tsv",
    output:
        time=f"{CASE}/pseudotime.tsv",
        facts=f"{CASE}/pseudotime.json",
    params:
        code=inference_code,
        case=subpath(output.time, parent=True),
        inference=pseudotime_source,
        kept=kept_times,
    resources:
        mem_mb=data_cost("mem_mb"),
        runtime=data_cost("runtime"),
    log:
        f"{CASE_LOG}/pseudotime.log",
    conda:
        CONDA["Python"]
    shell:
        step("data.inference.assign --inference {params.inference:q} --case {params.case:q}")


rule subsamples:
    input:
        counts=f"{CASE}/counts.h5ad",
        time=f"{CASE}/pseudotime.tsv",
    output:
        times=f"{CASE}/subsamples-{{n}}.npz",
    params:
        code=inference_code,
        case=subpath(output.times, parent=True),
        inference=lambda wc: as_json(PLAN.inference(case_of(wc))),
    resources:
        mem_mb=data_cost("mem_mb"),
        runtime=data_cost("runtime"),
    log:
        f"{CASE_LOG}/subsamples-{{n}}.log",
    conda:
        CONDA["Python"]
    shell:
        step("data.inference.subsample --n {wildcards.n} --inference {params.inference:q} --case {params.case:q}")
