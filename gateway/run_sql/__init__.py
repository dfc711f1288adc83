"""The MCP tool `run_sql`. It is a client of a gateway like any other, with the login of whoever started it."""
