"""What a session's own statements do to the meaning of its names. Nothing here does I/O.

The recorder follows live connections with this model, and `analyze` follows a script with it, so the two agree.

    settings     SET, RESET and set_config, and the search path that they give
    replay       what one DDL statement does to the catalog
    overlay      the results of that which only this session can see
"""
