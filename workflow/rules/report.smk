"""Tables from the records, figures from the tables, and the report from both."""

TABLES, FIGURES, CAPTIONS = OUT / "tables", OUT / "figures", ROOT / "workflow" / "report"
FIDELITY = [name for name, entry in PLAN.datasets.items() if entry.fidelity]
MAIN_FIGURES = ["scoreboard", "accuracy", "calibration", "sparsity", "overview"]
PANELS = [f"panel-{letter}" for letter in ("abcdef" if PLAN.follows_paper else "bcdef")]


rule score:
    input:
        own=OWN_RECORDS,
        peers=peer_records,
        brought=[plugins.local_path(entry.results) for entry in PLAN.config.methods if entry.results],
        metrics=list(PLAN.metrics.values()),
        truth=[
            PLAN.data_folder(case) / name
            for case in PLAN.tested_cases
            for name in ("truth.tsv", "genes.tsv", "case.json", "pseudotime.json")
        ],
    output:
        results=[
            captioned(TABLES / f"{name}.tsv", "table", "Tables")
            for name in ("summary", "versus", "runs", "matched", "ranking", "claims", "cases", "methods")
        ],
        for_figures=[TABLES / f"{name}.tsv" for name in ("curves", "qq", "sparsity", "overlap", "metrics")],
        pvalues=TABLES / "pvalues.tsv.gz",
    params:
        code=code("scoring.tables", *PLAN.metrics.values()),
        design=lambda wildcards: DESIGN,
        tables=subpath(output.pvalues, parent=True),
    log:
        OUT / "logs" / "score.log",
    conda:
        CONDA["Python"]
    shell:
        step("scoring.tables.write --design {params.design:q} --tables {params.tables:q}")


rule examples:
    input:
        case=case_files(PLAN.data_folder(PLAN.focus)),
        truth=PLAN.data_folder(PLAN.focus) / "truth.tsv",
    output:
        genes=TABLES / "examples.tsv",
        cells=TABLES / "example_cells.tsv.gz",
    params:
        code=code("scoring.examples"),
        case=folder_of("case"),
    resources:
        mem_mb=data_cost("mem_mb", PLAN.focus),
    log:
        OUT / "logs" / "examples.log",
    conda:
        CONDA["Python"]
    shell:
        step("scoring.examples.write --case {params.case:q} --genes {output.genes:q} --cells {output.cells:q}")


rule embedding:
    input:
        case=case_files(PLAN.data_folder(PLAN.case_study)),
    output:
        table=TABLES / "embedding.tsv.gz",
    params:
        code=code("scoring.embedding"),
        case=folder_of("case"),
        seed=PLAN.seed("embedding"),
    resources:
        mem_mb=data_cost("mem_mb", PLAN.case_study),
    log:
        OUT / "logs" / "embedding.log",
    conda:
        CONDA["Python"]
    shell:
        step("scoring.embedding.write --case {params.case:q} --seed {params.seed} --table {output.table:q}")


rule fidelity:
    input:
        case=lambda wc: case_files(dataset_folder(wc.scenario)),
    output:
        table=TABLES / "fidelity-{scenario}.tsv.gz",
    params:
        code=code("data.fidelity"),
        case=folder_of("case"),
        seed=PLAN.seed("fidelity"),
    log:
        OUT / "logs" / "fidelity-{scenario}.log",
    conda:
        CONDA["Python"]
    shell:
        step("data.fidelity.write --case {params.case:q} --seed {params.seed} --table {output.table:q}")


rule fidelity_figure:
    input:
        table=rules.fidelity.output.table,
    output:
        png=captioned(FIGURES / "fidelity-{scenario}.png", "fidelity", "Figures"),
        pdf=FIGURES / "fidelity-{scenario}.pdf",
    log:
        OUT / "logs" / "fidelity-figure-{scenario}.log",
    conda:
        CONDA["Python"]
    shell:
        step("data.fidelity.plot --table {input.table:q} --png {output.png:q} --pdf {output.pdf:q}")


rule figures:
    input:
        scores=rules.score.output,
        examples=rules.examples.output if PLAN.follows_paper else [],
        embedding=rules.embedding.output,
    output:
        main=[captioned(FIGURES / f"{name}.png", name, "Figures") for name in MAIN_FIGURES],
        panels=[FIGURES / f"{name}.png" for name in PANELS],
        for_print=[FIGURES / f"{name}.pdf" for name in MAIN_FIGURES + PANELS],
    params:
        code=code("report.figures"),
        tables=folder_of("scores"),
        figures=lambda wc, output: os.path.dirname(output.main[0]),
        names=as_json(MAIN_FIGURES + PANELS),
        alpha=PLAN.config.alpha,
    log:
        OUT / "logs" / "figures.log",
    conda:
        CONDA["Python"]
    shell:
        step(
            "report.figures.draw --tables {params.tables:q} --alpha {params.alpha}"
            " --names {params.names:q} --figures {params.figures:q}"
        )


rule report:
    input:
        scores=rules.score.output,
        figures=rules.figures.output.main,
        fidelity=expand(rules.fidelity_figure.output.png, scenario=FIDELITY),
        templates=sorted(CAPTIONS.iterdir()),
    output:
        page=captioned(OUT / "report.html", "page", "Report"),
    params:
        code=code("report.page"),
        tables=folder_of("scores"),
        figures=folder_of("figures"),
        fidelity=as_json(FIDELITY),
        alpha=PLAN.config.alpha,
    log:
        OUT / "logs" / "report.log",
    conda:
        CONDA["Python"]
    shell:
        step(
            "report.page.write --tables {params.tables:q} --figures {params.figures:q} --alpha {params.alpha}"
            " --fidelity {params.fidelity:q} --report {output.page:q}"
        )
