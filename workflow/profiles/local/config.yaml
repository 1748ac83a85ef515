cores: all
keep-going: true
rerun-incomplete: true
show-failed-logs: true
scheduler: greedy
nolock: true  # the Snakefile holds a lock that a killed run does not leave behind
