usage:
  mandatory-flags:
    desc: >-
      Run it in a clone: the rules import the repository's own Python code, so it cannot be deployed
      as a module. `make` installs Snakemake with what that code needs, and passes this profile.
    flags: --workflow-profile workflow/profiles/local
  software-stack-deployment:
    conda: true
    singularity: false
    singularity+conda: false
  report: true
