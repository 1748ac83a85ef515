executor: slurm
jobs: 200
default-resources:
  # Your account and partition go here, and nowhere else.
  # slurm_account: my-account
  # slurm_partition: my-partition

  # For the jobs that do not derive their own from the method and the data's size.
  mem_mb: 4000 * attempt
  runtime: 60
# Each retry gets more memory and time, and the third attempt the config's limits. This is set here
# and not on the rule, which would retry inside the allocation that was too small.
retries: 2
latency-wait: 60
keep-going: true
rerun-incomplete: true
show-failed-logs: true
scheduler: greedy
nolock: true  # the Snakefile holds a lock that a killed run does not leave behind
