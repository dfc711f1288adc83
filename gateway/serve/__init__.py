"""A running gateway: a supervisor, and one child process for each job.

`supervisor` starts, restarts and stops the children, and keeps one `worker` object for each. `child` is what runs at
the other end of their link. `relay`, `recorder`, `api` and the exports are the children's programs. `reserve` locks the
data directory and checks the ports.
"""
