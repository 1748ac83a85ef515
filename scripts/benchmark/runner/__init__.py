"""Run one method on one case in a process of its own, and record what happened.

`shard` starts a worker under `supervisor`. Workers run in the method's environment, so they import
little: `r_worker` needs only rpy2 and psutil.
"""
