"""Counts with their truth, then pseudotime."""


rule simulate:
    input:
        reference_files,
        code("scenario*.py", "reference.py", "profile.json", "ptde/simulation/*.py"),
    output:
        CASE_FILES,
    wildcard_constraints:
        size=r"\d+",
    params:
        step=simulate_step,
    resources:
        mem_mb=data_cost("mem_mb"),
        runtime=data_cost("runtime"),
    log:
        f"{CASE_LOG}/simulate.log",
    conda:
        CONDA
    shell:
        STEP


rule download:
    localrule: True  # compute nodes often have no network
    output:
        OUT / "downloads" / "{scenario}.h5ad",
    params:
        step=download_step,
    log:
        OUT / "logs" / "downloads" / "{scenario}.log",
    conda:
        CONDA
    shell:
        STEP


rule prepare:
    input:
        dataset_file,
        code("datasets.py"),
    output:
        CASE_FILES,
    wildcard_constraints:
        size="all",
    params:
        step=prepare_step,
    resources:
        # A compressed file can hold many times its size.
        mem_mb=lambda wildcards, input, attempt: int(attempt * (2000 + 15 * input.size_mb)),
        runtime=60,
    log:
        f"{CASE_LOG}/prepare.log",
    conda:
        CONDA
    shell:
        STEP


rule pseudotime:
    input:
        CASE_FILES,
        pseudotime_code,
    output:
        multiext(f"{CASE}/pseudotime", ".tsv", ".json"),
    params:
        step=pseudotime_step,
    resources:
        mem_mb=data_cost("mem_mb"),
        runtime=data_cost("runtime"),
    log:
        f"{CASE_LOG}/pseudotime.log",
    conda:
        CONDA
    shell:
        STEP


rule subsamples:
    input:
        visible_files(CASE),
        inference_code,
    output:
        f"{CASE}/subsamples-{{n}}.npz",
    params:
        step=lambda wc: step("inference.subsample", n=int(wc.n), **PLAN.inference(case_of(wc))),
    resources:
        mem_mb=data_cost("mem_mb"),
        runtime=data_cost("runtime"),
    log:
        f"{CASE_LOG}/subsamples-{{n}}.log",
    conda:
        CONDA
    shell:
        STEP
