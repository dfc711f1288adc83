"""A running gateway: a supervisor, and one child process for each job.

`supervisor` starts, restarts and stops the children, and `child` is their side of that. `relay`, `recorder` and `api`
are the children's programs. `claims` takes the data directory and checks the ports.
"""
