"""A running gateway: a supervisor, and one child process for each job.

`supervisor` starts and stops the gateway, and `succession` reloads it or hands it over. Both work on the `family` of
children, which keeps one `worker` object for each. `child` is what runs at the other end of a worker's link, and
`messages` is what crosses it. `relay`, `copier`, `recorder`, `api` and the exports are the children's programs, and
`planner` is the one that reads new settings. `reserve` holds the data directory and the ports.
"""
