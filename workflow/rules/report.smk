"""Tables from the records, figures from the tables, and the report from both."""

TABLES = OUT / "tables"
SCORED = "summary runs matched sparsity qq overlap ranking claims cases methods".split()
FIGURES = ["overview", *(f"panel-{letter}" for letter in "abcdef"), "accuracy", "sparsity"]
FIGURES += [f"fidelity-{name}" for name in FIDELITY]


rule score:
    input:
        RECORDS,
        [
            PLAN.data_folder(case) / name
            for case in PLAN.tested_cases
            for name in ("truth.tsv", "genes.tsv", "case.json", "pseudotime.json")
        ],
        code("merging.py", "collection.py", "scoring.py", "tables.py", "ranking.py", "claims.py"),
    output:
        [TABLES / f"{name}.tsv" for name in SCORED],
        TABLES / "pvalues.tsv.gz",
    params:
        step=lambda wildcards: step("tables.write", config=PLAN.config),
    log:
        OUT / "logs" / "score.log",
    conda:
        CONDA
    shell:
        STEP


rule examples:
    input:
        visible_files(PLAN.data_folder(PLAN.focus)),
        PLAN.data_folder(PLAN.focus) / "truth.tsv",
        code("illustrations.py", "ptde/**/*.py"),
    output:
        TABLES / "examples.tsv",
        TABLES / "example_cells.tsv.gz",
    params:
        step=lambda wildcards: step("illustrations.examples", folder=PLAN.data_folder(PLAN.focus), tables=TABLES),
    resources:
        mem_mb=data_cost("mem_mb", PLAN.focus),
    log:
        OUT / "logs" / "examples.log",
    conda:
        CONDA
    shell:
        STEP


rule embedding:
    input:
        visible_files(PLAN.data_folder(PLAN.case_study)),
        code("illustrations.py"),
    output:
        TABLES / "embedding.tsv.gz",
    params:
        step=lambda wildcards: step(
            "illustrations.embedding",
            folder=PLAN.data_folder(PLAN.case_study),
            tables=TABLES,
            seed=PLAN.seed("embedding"),
        ),
    resources:
        mem_mb=data_cost("mem_mb", PLAN.case_study),
    log:
        OUT / "logs" / "embedding.log",
    conda:
        CONDA
    shell:
        STEP


rule fidelity:
    input:
        lambda wildcards: visible_files(dataset_folder(wildcards.scenario)),
        code("illustrations.py", "fidelity.py", "reference.py", "ptde/simulation/*.py"),
    output:
        TABLES / "fidelity-{scenario}.tsv.gz",
    params:
        step=lambda wildcards: step(
            "illustrations.simulator_fidelity",
            folder=dataset_folder(wildcards.scenario),
            output=TABLES / f"fidelity-{wildcards.scenario}.tsv.gz",
            seed=PLAN.seed("fidelity"),
        ),
    log:
        OUT / "logs" / "fidelity-{scenario}.log",
    conda:
        CONDA
    shell:
        STEP


rule figures:
    input:
        rules.score.output,
        rules.examples.output,
        rules.embedding.output,
        expand(rules.fidelity.output, scenario=FIDELITY),
        code("figures/*.py", "ptde/pl/*.py"),
    output:
        [OUT / "figures" / f"{name}.{kind}" for name in FIGURES for kind in ("png", "pdf")],
    params:
        step=lambda wildcards: step("figures.draw", folder=OUT, alpha=PLAN.config["alpha"], fidelity=FIDELITY),
    log:
        OUT / "logs" / "figures.log",
    conda:
        CONDA
    shell:
        STEP


rule report:
    input:
        rules.score.output,
        rules.figures.output,
        ROOT / "workflow" / "report" / "report.html.j2",
        code("report.py"),
    output:
        OUT / "report.html",
    params:
        step=lambda wildcards: step("report.write", folder=OUT, alpha=PLAN.config["alpha"], fidelity=FIDELITY),
    log:
        OUT / "logs" / "report.log",
    conda:
        CONDA
    shell:
        STEP
